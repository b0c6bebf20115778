// Effects that measure an image. Each result is an image of bytes that spell 64-bit numbers.
#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <unordered_map>
#include <utility>

#include "render/effect.h"

namespace pixfeed {
namespace {

__extension__ using Wide = unsigned __int128;

template <class Number>
Image spelled(const EffectCall& call, const std::vector<Number>& numbers, int rows = 1) {
  const size_t size = numbers.size() * sizeof(Number);
  const Image result = call.buffer.image({rows, int(size / rows), 1, Type::U8});
  std::memcpy(result.data, numbers.data(), result.bytes());
  return result;
}

uint64_t folded_product(uint64_t a, uint64_t b) {
  const Wide product = Wide(a) * b;
  return uint64_t(product) ^ uint64_t(product >> 64);
}

// One number that tells images apart. It withstands accidents, not adversaries, and is never stored.
Image digest(const EffectCall& call) {
  const Image& input = call.input;
  // The fractional digits of the square roots of 2, 3, 5, 7 and 11.
  constexpr uint64_t kKeys[] = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
                                0x510e527fade682d1};
  uint64_t lanes[] = {kKeys[1] + input.height, kKeys[2] + input.width, kKeys[3] + input.channels,
                      kKeys[4] + uint64_t(input.type)};
  uint64_t words[8];
  const auto absorb = [&] {
    for (int i = 0; i < 4; ++i) lanes[i] += folded_product(words[2 * i] ^ kKeys[i], words[2 * i + 1] ^ lanes[i]);
  };
  const size_t size = input.row_bytes();
  for (int y = 0; y < input.height; ++y) {
    const uint8_t* row = input.row(y);
    size_t at = 0;
    for (; at + sizeof words <= size; at += sizeof words) {
      std::memcpy(words, row + at, sizeof words);
      absorb();
    }
    std::memset(words, 0, sizeof words);
    std::memcpy(words, row + at, size - at);
    absorb();
  }
  uint64_t all = 0;
  for (uint64_t lane : lanes) all = folded_product(all ^ lane, kKeys[4]);
  return spelled<uint64_t>(call, {all});
}

template <class T>
std::vector<double> integer_moments(const Image& image) {
  // Sixteen pixels' worth of separate sums lets the compiler vectorise for any number of channels.
  const size_t channels = image.channels, span = 16 * channels, count = image.row_elements();
  using Sum = std::conditional_t<sizeof(T) == 1, uint32_t, uint64_t>;
  constexpr int kAdditions = 1 << 16;  // as many squares as a Sum is sure to hold
  std::vector<Sum> sums(span), squares(span);
  std::vector<Wide> all_sums(channels), all_squares(channels);
  const auto carry = [&] {
    for (size_t i = 0; i < span; ++i) {
      all_sums[i % channels] += std::exchange(sums[i], 0);
      all_squares[i % channels] += std::exchange(squares[i], 0);
    }
  };
  size_t additions = 0;
  for (int y = 0; y < image.height; ++y) {
    for (size_t x = 0; x < count; x += span) {
      const T* values = image.row<T>(y) + x;
      for (size_t i = 0, end = std::min(span, count - x); i < end; ++i) {
        const uint32_t value = values[i];
        sums[i] += value;
        squares[i] += value * value;
      }
      if (++additions % kAdditions == 0) carry();
    }
  }
  carry();
  const Wide pixels = Wide(image.height) * image.width;
  std::vector<double> result(2 * channels);
  for (size_t c = 0; c < channels; ++c) {
    result[c] = double(all_sums[c]) / double(pixels);
    result[channels + c] = double(pixels * all_squares[c] - all_sums[c] * all_sums[c]) / double(pixels);
  }
  return result;
}

template <class T>
std::vector<double> real_moments(const Image& image) {
  const int channels = image.channels;
  std::vector<double> result(2 * channels);
  const auto for_each_value = [&](auto visit) {
    for (int y = 0; y < image.height; ++y) {
      const T* value = image.row<T>(y);
      for (int x = 0; x < image.width; ++x) {
        for (int c = 0; c < channels; ++c) visit(c, double(*value++));
      }
    }
  };
  for_each_value([&](int c, double value) { result[c] += value; });
  for (int c = 0; c < channels; ++c) result[c] /= double(image.height) * image.width;
  for_each_value([&](int c, double value) { result[channels + c] += (value - result[c]) * (value - result[c]); });
  return result;
}

// As doubles: each channel's mean, and then each one's sum of squared differences from its mean.
Image moments(const EffectCall& call) {
  std::vector<double> result;
  with_type(call.input.type, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (std::is_unsigned_v<T>) {
      result = integer_moments<T>(call.input);
    } else {
      result = real_moments<T>(call.input);
    }
  });
  return spelled(call, result);
}

template <class T, class Add>
void for_each_run(const Image& mask, Add add) {
  constexpr int kBlock = 16;
  for (int y = 0; y < mask.height; ++y) {
    const T* row = mask.row<T>(y);
    int x = 0;
    for (; x + kBlock < mask.width; x += kBlock) {
      if (!std::memcmp(row + x, row + x + 1, kBlock * sizeof(T))) {
        add(row[x], kBlock);
      } else {
        for (int i = 0; i < kBlock; ++i) add(row[x + i], 1);
      }
    }
    for (; x < mask.width; ++x) add(row[x], 1);
  }
}

// Pairs of an id and its number of pixels, one after the other, in no set order.
template <class T>
std::vector<int64_t> counted_ids(const Image& mask) {
  std::vector<int64_t> pairs;
  if constexpr (sizeof(T) == 1) {
    std::array<int64_t, 256> counts{};
    for_each_run<T>(mask, [&](T id, int length) { counts[id] += length; });
    for (int id = 0; id < 256; ++id) {
      if (counts[id]) pairs.insert(pairs.end(), {id, counts[id]});
    }
  } else {
    std::unordered_map<T, int64_t> counts;
    T last = mask.row<T>(0)[0];
    int64_t* count = &counts[last];
    for_each_run<T>(mask, [&](T id, int length) {
      if (id != last) count = &counts[last = id];
      *count += length;
    });
    for (const auto& [id, pixels] : counts) pairs.insert(pairs.end(), {id, pixels});
  }
  return pairs;
}

// Constants: the result's rows, and the pairs in each. The first pair starts with the number of distinct ids;
// as many (id, pixels) pairs as fit follow it, and then zeros.
Image count_ids(const EffectCall& call) {
  require(call.input.channels == 1 && call.input.type != Type::F32, "only ids can be counted");
  require(call.constants.size() == 2, "wrong constants for the effect");
  const double rows = call.constants[0], row_pairs = call.constants[1];
  require(rows >= 1 && rows <= kMaxSide && row_pairs >= 1 && row_pairs <= kMaxSide / 16, "no such room for counts");
  std::vector<int64_t> numbers;
  with_type(call.input.type, [&](auto zero) {
    if constexpr (std::is_integral_v<decltype(zero)>) numbers = counted_ids<decltype(zero)>(call.input);
  });
  numbers.insert(numbers.begin(), {int64_t(numbers.size() / 2), 0});
  numbers.resize(size_t(rows) * size_t(row_pairs) * 2);
  return spelled(call, numbers, int(rows));
}

const EffectKind kKinds[] = {{"digest", 0, digest}, {"moments", 0, moments}, {"count_ids", 0, count_ids}};

}  // namespace
}  // namespace pixfeed
