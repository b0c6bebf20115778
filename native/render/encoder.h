// The last thing that happens to a row: its values are normalised or relabelled, and converted.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "simd/kernels.h"

namespace pixfeed {

class Encoder {
 public:
  virtual ~Encoder() = default;

  // Writes `count` values, taking every `step`-th of `from`. They are all of `channel`, or, where that is -1,
  // of each channel in turn.
  virtual void encode(const uint8_t* from, Type from_type, int step, int channel, uint8_t* to, Type to_type,
                      size_t count) const = 0;
  // Writes one value as it is, for padding.
  virtual void encode_fill(double value, uint8_t* to, Type to_type) const = 0;
  virtual bool changes_values() const = 0;
  virtual bool accepts(size_t channels) const = 0;
};

// For intensities. With an empty `mean` they are only converted.
std::shared_ptr<Encoder> value_encoder(Affine::Scaling scaling, float scale, const std::vector<float>& mean,
                                       const std::vector<float>& deviation);

// Ids from `low` to `high` become id * slope + offset.
struct Relabel {
  int64_t low, high, slope, offset;
};
// For ids. Each list of rules is applied in turn; within a list the first rule that matches counts.
// An id that the output's type cannot hold is an Error.
std::shared_ptr<Encoder> label_encoder(std::vector<std::vector<Relabel>> rules);

}  // namespace pixfeed
