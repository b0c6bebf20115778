#include "render/blur.h"

#include <algorithm>
#include <cmath>

namespace pixfeed {
namespace {

std::vector<float> gaussian(int taps, double sigma) {
  require(taps > 0 && taps % 2 == 1 && taps < kMaxSide && sigma > 0, "bad blur");
  const auto height = [&](int tap) { return std::exp(-0.5 * std::pow((tap - taps / 2) / sigma, 2)); };
  // The far taps of a narrow bell add nothing, and would be slow subnormal numbers.
  int first = 0;
  while (height(first) < 1e-12) ++first;
  double sum = 0;
  for (int tap = first; tap < taps - first; ++tap) sum += height(tap);
  std::vector<float> weights;
  for (int tap = first; tap < taps - first; ++tap) weights.push_back(float(height(tap) / sum));
  return weights;
}

}  // namespace

Blur::Blur(const Shape& shape, int taps_down, int taps_across, double sigma, Read read)
    : shape_(shape),
      read_(std::move(read)),
      down_(gaussian(taps_down, sigma)),
      across_(gaussian(taps_across, sigma)),
      ring_rows_(std::min(int(down_.size()), shape.height)),
      stride_(shape.row_elements() + kSlack / sizeof(float)),
      ring_(ring_rows_ * stride_),
      padded_(float_row((shape.width + across_.size()) * shape.channels)),
      result_(float_row(shape.row_elements())),
      taps_(std::max(down_.size(), across_.size())) {}

void Blur::blur_across(int y) {
  const int taps = int(across_.size()), width = shape_.width;
  const ptrdiff_t channels = shape_.channels;
  float* const row = &padded_[taps / 2 * channels];
  read_(y, row);
  for (int step = 1; step <= taps / 2; ++step) {
    for (const int x : {-step, width - 1 + step}) {
      std::copy_n(row + continued(x, width, Border::Reflect) * channels, channels, row + x * channels);
    }
  }
  for (int t = 0; t < taps; ++t) taps_[t] = &padded_[t * channels];
  kernels().weighted_sum(taps_.data(), across_.data(), taps, ring_row(y), shape_.row_elements());
}

const float* Blur::row(int y) {
  const int taps = int(down_.size());
  while (ready_ <= std::min(y + taps / 2, shape_.height - 1)) blur_across(ready_++);
  for (int t = 0; t < taps; ++t) taps_[t] = ring_row(continued(y + t - taps / 2, shape_.height, Border::Reflect));
  kernels().weighted_sum(taps_.data(), down_.data(), taps, result_.data(), shape_.row_elements());
  return result_.data();
}

}  // namespace pixfeed
