#include <algorithm>
#include <cmath>
#include <numeric>

#include "render/effect.h"
#include "render/encoder.h"

namespace pixfeed {
namespace {

Image floats_like(const EffectCall& call) {
  return call.buffer.image({call.input.height, call.input.width, call.input.channels, Type::F32});
}

// The mean of term(value) over the image. Eight separate sums let the compiler vectorise in a fixed order.
template <class Term>
double mean_of(const Image& image, Term term) {
  double sums[8] = {};
  const size_t count = image.row_elements();
  with_type(image.type, [&](auto zero) {
    for (int y = 0; y < image.height; ++y) {
      const auto* row = image.row<decltype(zero)>(y);
      size_t x = 0;
      for (; x + 8 <= count; x += 8) {
        for (size_t i = 0; i < 8; ++i) sums[i] += term(double(row[x + i]));
      }
      for (; x < count; ++x) sums[0] += term(double(row[x]));
    }
  });
  return std::accumulate(sums, sums + 8, 0.) / (double(count) * image.height);
}

Image standardize(const EffectCall& call) {
  const Image& input = call.input;
  const double mean = mean_of(input, [](double value) { return value; });
  const double variance = mean_of(input, [=](double value) { return (value - mean) * (value - mean); });
  const double least = 1 / std::sqrt(double(input.row_elements()) * input.height);
  const auto encoder = value_encoder(Affine::kNone, 1, {float(mean)}, {float(std::max(std::sqrt(variance), least))});
  const Image result = floats_like(call);
  for (int y = 0; y < input.height; ++y) {
    encoder->encode(input.row(y), input.type, 1, 0, result.row(y), Type::F32, input.row_elements());
  }
  return result;
}

// Constants: an image of the input's shape.
Image subtract(const EffectCall& call) {
  const Image& input = call.input;
  const size_t count = input.row_elements();
  require(call.constants.size() == count * input.height, "the image to subtract has another shape");
  const Image result = floats_like(call);
  with_type(input.type, [&](auto zero) {
    for (int y = 0; y < input.height; ++y) {
      const auto* from = input.row<decltype(zero)>(y);
      const double* mean = &call.constants[y * count];
      float* to = result.row<float>(y);
      for (size_t x = 0; x < count; ++x) to[x] = float(from[x]) - float(mean[x]);
    }
  });
  return result;
}

// Constants: the colours as 0xRRGGBB in rising order, and then their ids.
Image colors_to_ids(const EffectCall& call) {
  const Image& input = call.input;
  require(input.type == Type::U8 && input.channels == 3, "colours must be 8-bit RGB");
  const size_t known = call.constants.size() / 2;
  const auto colors = call.constants.begin(), ids = colors + known;
  const Image result = call.buffer.image({input.height, input.width, 1, Type::I32});
  int32_t last_color = -1, id = 0;
  for (int y = 0; y < input.height; ++y) {
    const uint8_t* pixel = input.row(y);
    for (int x = 0; x < input.width; ++x, pixel += 3) {
      const int32_t color = pixel[0] << 16 | pixel[1] << 8 | pixel[2];
      if (color != last_color) {
        const auto found = std::lower_bound(colors, ids, double(color));
        if (found == ids || *found != color) {
          throw Error("has the colour (" + std::to_string(pixel[0]) + ", " + std::to_string(pixel[1]) + ", " +
                          std::to_string(pixel[2]) + "), which MaskColors does not list",
                      "color-mask", "Add it there");
        }
        last_color = color;
        id = int32_t(found[known]);
      }
      result.row<int32_t>(y)[x] = id;
    }
  }
  return result;
}

const EffectKind kKinds[] = {
    {"standardize", 0, standardize}, {"subtract", 0, subtract}, {"colors_to_ids", 0, colors_to_ids}};

}  // namespace
}  // namespace pixfeed
