// Blur, noise and erasing.
#include <algorithm>
#include <cstring>

#include "render/blur.h"
#include "render/effect.h"

namespace pixfeed {
namespace {

// Noise comes as a table of equally likely values, so no distribution is known here.
constexpr size_t kNoiseValues = 4096;

void noise_row(const std::vector<double>& values, double seed, int y, float* to, size_t count) {
  require(values.size() == kNoiseValues, "bad table of noise");
  random_row(seed, y, to, count, [table = values.data()](uint16_t bits) { return float(table[bits % kNoiseValues]); });
}

// Arguments: taps down, taps across, sigma.
Image blur(const EffectCall& call) {
  const Image& input = call.input;
  const size_t count = input.row_elements();
  Blur rows(input, call.whole(0, 1), call.whole(1, 1), call.arguments[2],
            [&](int y, float* to) { load_floats(input.row(y), input.type, to, count); });
  const Image result = call.buffer.image(input);
  for (int y = 0; y < input.height; ++y) store_floats(rows.row(y), result.row(y), input.type, count);
  return result;
}

// Arguments: a seed, and the lowest and highest result. Constants: the table of noise.
Image add_noise(const EffectCall& call) {
  const Image& input = call.input;
  const size_t count = input.row_elements();
  const float low = float(call.arguments[1]), high = float(call.arguments[2]);
  auto row = float_row(count), noise = float_row(count);
  const Image result = call.buffer.image(input);
  for (int y = 0; y < input.height; ++y) {
    load_floats(input.row(y), input.type, row.data(), count);
    noise_row(call.constants, call.arguments[0], y, noise.data(), count);
    for (size_t x = 0; x < count; ++x) row[x] = std::min(std::max(row[x] + noise[x], low), high);
    store_floats(row.data(), result.row(y), input.type, count);
  }
  return result;
}

// Arguments: top, left, height, width, a seed. Constants: a value for each channel, or a table of noise.
Image erase(const EffectCall& call) {
  const Image& input = call.input;
  require(input.type != Type::I32, "not a type of intensities");
  const Image result = call.buffer.image(input);
  for (int y = 0; y < input.height; ++y) std::memcpy(result.row(y), input.row(y), input.row_bytes());
  const Image hole = result.crop({call.whole(0), call.whole(1), call.whole(2), call.whole(3)});
  const size_t count = hole.row_elements(), channels = hole.channels;
  const bool plain = call.constants.size() == channels;
  auto row = float_row(count);
  for (size_t x = 0; x < count && plain; ++x) row[x] = float(call.constants[x % channels]);
  for (int y = 0; y < hole.height; ++y) {
    if (!plain) noise_row(call.constants, call.arguments[4], y, row.data(), count);
    store_floats(row.data(), hole.row(y), hole.type, count);
  }
  return result;
}

const EffectKind kKinds[] = {{"blur", 3, blur}, {"add_noise", 3, add_noise}, {"erase", 5, erase}};

}  // namespace
}  // namespace pixfeed
