#include "simd/kernels.h"
#include "simd/lanes.h"

namespace pixfeed::PIXFEED_LEVEL {

void weighted_sum(const float* const* rows, const float* weights, int taps, float* result, size_t count) {
  // Two sums at a time hide the latency of an addition, and stay within kSlack.
  for (size_t x = 0; x < count; x += 2 * kFloats) {
    F32 first{}, second{};
    for (int t = 0; t < taps; ++t) {
      first += load<F32>(rows[t] + x) * weights[t];
      second += load<F32>(rows[t] + x + kFloats) * weights[t];
    }
    store(result + x, first);
    store(result + x + kFloats, second);
  }
}

}  // namespace pixfeed::PIXFEED_LEVEL
