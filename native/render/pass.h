// A sample is rendered by a list of passes. Each holds one row of numbers for every sample of the batch.
#pragma once

#include "files/source.h"

namespace pixfeed {

// What a pass reads: a file, of which only the part that is asked for gets decoded, or an earlier result.
class Input {
 public:
  Input(const Source& source, int orientation, Worker& worker);
  explicit Input(const Image& image) : shape_(image), image_(image) {}

  const Shape& shape() const { return shape_; }
  bool reducible() const { return source_ && source_->reducible(); }
  // How far, in pixels of the image shrunk by `reduction`, its content starts from the top and from the left.
  // The last block of a JPEG may be partial, and turning it upright can bring that to the front.
  std::array<double, 2> lead(int reduction) const;
  Image region(const Rect& rect, int reduction = 1) const;
  Image whole() const { return region({0, 0, shape_.height, shape_.width}); }

 private:
  Shape shape_;
  Image image_;
  const Source* source_ = nullptr;
  int orientation_ = 1;
  Worker* worker_ = nullptr;
};

class Pass {
 public:
  virtual ~Pass() = default;

  virtual size_t samples() const = 0;
  virtual bool applies(size_t sample) const = 0;
  // The result lies in `buffer`, or is a part of the input.
  virtual Image run(const Input& input, size_t sample, Buffer& buffer) const = 0;
};

}  // namespace pixfeed
