// The job that decodes and transforms sources, each straight into its place in a block.
#pragma once

#include "files/sources.h"
#include "render/fused.h"

namespace pixfeed {

class Render : public Job {
 public:
  struct Task {
    int64_t source, orientation, offset;
  };

  // The tasks take the passes' samples from `first` on.
  Render(std::shared_ptr<const Sources> sources, std::vector<Task> tasks, std::vector<std::shared_ptr<Pass>> passes,
         std::shared_ptr<Fused> last, std::shared_ptr<Block> output, bool planar, size_t first = 0);

 private:
  void run(size_t index, Worker& worker) override;

  std::shared_ptr<const Sources> sources_;
  std::vector<Task> tasks_;
  std::vector<std::shared_ptr<Pass>> passes_;
  std::shared_ptr<Fused> last_;
  std::shared_ptr<Block> output_;
  bool planar_;
  size_t first_;
};

}  // namespace pixfeed
