// The fused pass: crop, resize, crop again, mirror, pad, reorder, normalise, convert and lay out.
#pragma once

#include "render/encoder.h"
#include "render/pass.h"
#include "render/taps.h"

namespace pixfeed {

// One sample's geometry, in the order of the columns of transforms/stage.py.
struct Window {
  Rect crop;  // of the input
  int resized_height, resized_width;
  Rect content;  // what is kept of the resized crop
  int flip_rows, flip_columns;
  int top, left;      // where the content goes in the output; the rest is padding
  int height, width;  // of the output
};

class Fused : public Pass {
 public:
  struct Settings {
    Filter filter;
    Convention convention;
    std::vector<int> channels;  // the input channel behind each output channel
    std::shared_ptr<Encoder> encoder;
    std::vector<double> fill;  // one final value for each output channel
    Type type;
  };

  Fused(std::vector<Window> windows, Settings settings);

  size_t samples() const override { return windows_.size(); }
  bool applies(size_t) const override { return true; }
  std::optional<Rect> plain_crop(const Shape& input, size_t sample) const override;
  Image run(const Input& input, size_t sample, Buffer& buffer) const override;

  Shape shape(size_t sample) const;
  // Writes shape(sample).bytes() bytes, interleaved or one plane for each channel.
  void render(const Input& input, size_t sample, uint8_t* to, bool planar) const;

 private:
  bool only_crops(const Window& window, const Shape& input) const;

  std::vector<Window> windows_;
  Settings settings_;
};

}  // namespace pixfeed
