// Lays a horizontal pass out for the vector kernels: its taps, channel order and mirroring become tables.
#pragma once

#include <cmath>
#include <vector>

#include "render/taps.h"
#include "simd/kernels.h"

namespace pixfeed {

// The arithmetic of a resize. All but Weighted have vector kernels for 8-bit sources.
enum class Method { Gather, Fixed, Linear, Lerp, Weighted };

inline int32_t fixed_weight(double weight) { return int32_t(weight * (1 << 22) + (weight < 0 ? -0.5 : 0.5)); }
inline int32_t linear_weight(double weight) {
  // Adding and taking away 2^23 rounds to even, without a call into the maths library.
  return int32_t(float(weight) * 2048 + 8388608.f - 8388608.f);
}

class Across {
 public:
  // Output channel c comes from source channel `channels[c]`.
  Across(const Taps& taps, const Shape& source, const std::vector<int>& channels, Method method, int window);

  AcrossTable table() const { return {groups_.data(), groups_.size(), table_.data(), pixel_bytes_}; }

 private:
  std::vector<Group> groups_;
  std::vector<uint8_t> table_;
  int pixel_bytes_;
};

}  // namespace pixfeed
