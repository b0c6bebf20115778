// The job that mixes the samples of a finished batch with each other.
#pragma once

#include "core/pool.h"

namespace pixfeed {

// A task takes the same band of rows from every sample, so the source may be the target.
class Blend : public Job {
 public:
  // Inside `box` a sample becomes own * weight + partner's * (1 - weight).
  struct Mix {
    size_t partner;
    double weight;
    Rect box;
  };

  Blend(std::shared_ptr<Block> source, std::shared_ptr<Block> target, const Shape& sample, bool planar,
        std::vector<Mix> mixes);

 private:
  void run(size_t index, Worker& worker) override;

  std::shared_ptr<Block> source_, target_;
  Shape plane_;  // an interleaved sample is one plane
  size_t sample_bytes_;
  std::vector<Mix> mixes_;
};

}  // namespace pixfeed
