// Effects that fetch each pixel from another place. Sampling follows Pillow's Image.transform.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "render/blur.h"
#include "render/effect.h"
#include "render/labels.h"
#include "render/taps.h"

namespace pixfeed {
namespace {

// The pixels around a place on one axis, with the edge repeated, and their weights.
template <int Count>
struct Around {
  std::array<int, Count> pixels;
  std::array<float, Count> weights;

  Around(float place, int size) {
    const float whole = std::floor(place - 0.5f), t = place - 0.5f - whole, u = 1 - t;
    for (int i = 0; i < Count; ++i) pixels[i] = std::clamp(int(whole) + i + 1 - Count / 2, 0, size - 1);
    if constexpr (Count == 2) weights = {u, t};
    if constexpr (Count == 4) weights = {-t * u * u, u + t * u * u, t + t * t * u, -t * t * u};
  }
};

template <int Count, class T>
void interpolate(const Image& source, float x, float y, T* to) {
  const Around<Count> across(x, source.width), down(y, source.height);
  for (int c = 0; c < source.channels; ++c) {
    float value = 0;
    for (int j = 0; j < Count; ++j) {
      const T* row = source.row<T>(down.pixels[j]) + c;
      float sum = 0;
      for (int i = 0; i < Count; ++i) sum += float(row[across.pixels[i] * source.channels]) * across.weights[i];
      value += sum * down.weights[j];
    }
    if constexpr (sizeof(T) < 4) value = std::clamp(value, 0.f, float(T(-1))) + 0.5f;
    to[c] = T(value);
  }
}

template <class T>
void sample_any(const Image& source, const Places& places, Filter filter, const double* fill, T* to) {
  const int channels = source.channels;
  for (int i = 0; i < places.count; ++i, to += channels) {
    const float x = places.x[i], y = places.y[i];
    if (!(x >= 0 && x < float(source.width) && y >= 0 && y < float(source.height))) {
      for (int c = 0; c < channels; ++c) to[c] = T(fill[c]);
    } else if (filter == Filter::Nearest) {
      std::copy_n(source.row<T>(int(y)) + int(x) * channels, channels, to);
    } else if (filter == Filter::Bilinear) {
      interpolate<2>(source, x, y, to);
    } else {
      interpolate<4>(source, x, y, to);
    }
  }
}

// The first argument is the filter, and the constants are the fill. `locate(y, places)` says where a row comes from.
template <class Locate>
Image sampled(const EffectCall& call, int height, int width, Locate locate) {
  const auto filter = Filter(call.whole(0, 0, int(Filter::Bicubic)));
  const std::vector<double>& fill = call.constants;
  require(fill.size() == size_t(call.input.channels), "the fill does not match the channels");
  Buffer wide;
  const Image source = widened_for(call.input, fill.data(), fill.size(), wide);
  require(filter == Filter::Nearest || source.type != Type::I32, "labels cannot be interpolated");
  const Image result = call.buffer.image({height, width, source.channels, source.type});
  const bool bytes = source.type == Type::U8 && source.channels <= 4 && filter != Filter::Bicubic &&
                     source.stride * source.height < size_t(INT32_MAX);
  uint32_t fill_bytes = 0;
  for (int c = 0; c < source.channels && bytes; ++c) fill_bytes |= uint32_t(fill[c]) << 8 * c;
  auto xs = float_row(width), ys = float_row(width);
  const Places places{xs.data(), ys.data(), width};
  for (int y = 0; y < height; ++y) {
    locate(y, places);
    if (bytes) {
      kernels().sample_bytes(source, places, filter == Filter::Bilinear, fill_bytes, result.row(y));
    } else {
      with_type(source.type,
                [&](auto zero) { sample_any(source, places, filter, fill.data(), result.row<decltype(zero)>(y)); });
    }
  }
  return result;
}

// Arguments: the filter, the result's height and width, and eight elements of the matrix from result to source.
Image warp(const EffectCall& call) {
  float matrix[8];
  std::copy_n(call.arguments + 3, 8, matrix);
  return sampled(call, call.whole(1), call.whole(2),
                 [&](int y, const Places& places) { kernels().project(matrix, y, places); });
}

// Arguments: the filter, a seed, the greatest shift in pixels, the taps and sigma of the blur of the shifts, and a
// scale. The shifts are those of an image that many times smaller, enlarged.
Image elastic(const EffectCall& call) {
  const int scale = call.whole(5, 1);
  const Shape field{call.input.height / scale, call.input.width / scale, 2, Type::F32};
  require(field.valid(), "the image is smaller than its scale");
  const float reach = float(call.arguments[2]);
  Blur shifts(field, call.whole(3, 1), call.whole(3, 1), call.arguments[4], [&](int y, float* to) {
    random_row(call.arguments[1], y, to, field.row_elements(),
               [=](uint16_t bits) { return (bits - 32767.5f) * (reach / 32768); });
  });
  Buffer kept;
  const Image small = scale > 1 ? kept.image(field) : Image();
  for (int y = 0; y < small.height; ++y) std::copy_n(shifts.row(y), field.row_elements(), small.row<float>(y));
  return sampled(call, call.input.height, call.input.width, [&](int y, const Places& places) {
    const float* row = scale > 1 ? nullptr : shifts.row(y);
    const float down = float(y) + 0.5f, factor = float(scale);
    for (int x = 0; x < places.count; ++x) {
      const float across = float(x) + 0.5f;
      float shift[2];
      if (row) {
        std::copy_n(row + 2 * x, 2, shift);
      } else {
        interpolate<2>(small, across / factor, down / factor, shift);
      }
      places.x[x] = across + shift[0] * factor;
      places.y[x] = down + shift[1] * factor;
    }
  });
}

// Arguments: the kind of border, the pixels added above and on the left, and the result's height and width.
Image extend(const EffectCall& call) {
  const Image& input = call.input;
  const auto border = Border(call.whole(0, 0, int(Border::Symmetric)));
  const Image result = call.buffer.image({call.whole(3), call.whole(4), input.channels, input.type});
  const Rect kept{call.whole(1), call.whole(2), input.height, input.width};
  require(kept.inside(result.height, result.width), "the image does not fit its border");
  const size_t pixel = input.pixel_bytes();
  for (int y = 0; y < result.height; ++y) {
    const uint8_t* from = input.row(continued(y - kept.top, input.height, border));
    const auto copy_pixel = [&](int x) {
      std::memcpy(result.row(y) + x * pixel, from + continued(x - kept.left, input.width, border) * pixel, pixel);
    };
    for (int x = 0; x < kept.left; ++x) copy_pixel(x);
    std::memcpy(result.row(y) + kept.left * pixel, from, input.row_bytes());
    for (int x = kept.right(); x < result.width; ++x) copy_pixel(x);
  }
  return result;
}

const EffectKind kKinds[] = {{"warp", 11, warp}, {"elastic", 6, elastic}, {"extend", 5, extend}};

}  // namespace
}  // namespace pixfeed
