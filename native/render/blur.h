// A Gaussian blur of rows of floats, reflected at the edges. It keeps only the rows under its kernel.
#pragma once

#include <functional>

#include "render/rows.h"

namespace pixfeed {

class Blur {
 public:
  // Writes source row `y`, and may write up to kSlack bytes past it.
  using Read = std::function<void(int y, float* to)>;

  Blur(const Shape& shape, int taps_down, int taps_across, double sigma, Read read);

  // Valid until the next call. Rows must be asked for in order.
  const float* row(int y);

 private:
  void blur_across(int y);
  float* ring_row(int y) { return &ring_[y % ring_rows_ * stride_]; }

  Shape shape_;
  Read read_;
  std::vector<float> down_, across_;
  int ring_rows_, ready_ = 0;
  size_t stride_;
  std::vector<float> ring_, padded_, result_;
  std::vector<const float*> taps_;
};

}  // namespace pixfeed
