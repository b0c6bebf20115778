#include "render/across.h"

#include <algorithm>
#include <cstring>

namespace pixfeed {
namespace {

// One output: where its first tap lies in a source row, and which pixel's taps it uses.
struct Element {
  int offset, pixel;
};

std::vector<Element> list_elements(const Taps& taps, const Shape& source, const std::vector<int>& channels) {
  const int size = int(size_of(source.type)), pixel_bytes = int(source.pixel_bytes());
  std::vector<int> inner;
  for (int channel : channels) {
    for (int byte = 0; byte < size; ++byte) inner.push_back(channel * size + byte);
  }
  std::vector<Element> elements(taps.first.size() * inner.size());
  Element* element = elements.data();
  for (int pixel = 0; pixel < taps.size(); ++pixel) {
    for (int offset : inner) *element++ = {taps.first[pixel] * pixel_bytes + offset, pixel};
  }
  return elements;
}

uint32_t word_pair(int32_t first, int32_t second) { return uint16_t(first) | uint32_t(second) << 16; }

// The 32-bit words that each pixel puts into its group's windows of weights, `per_pixel` of them.
std::vector<uint32_t> weight_words(const Taps& taps, Method method, int per_pixel) {
  std::vector<uint32_t> words(size_t(taps.size()) * per_pixel);
  for (int pixel = 0; pixel < taps.size() && per_pixel; ++pixel) {
    const double* weights = taps.weights_of(pixel);
    const int count = taps.count[pixel];
    uint32_t* to = &words[size_t(pixel) * per_pixel];
    if (method == Method::Lerp) {
      const float fraction = float(weights[1]);
      std::memcpy(to, &fraction, 4);
    } else if (method == Method::Linear) {
      *to = count == 1 ? 2048 : word_pair(linear_weight(weights[0]), linear_weight(weights[1]));
    } else {
      for (int t = 0; t < count; t += 2) {
        const int32_t a = fixed_weight(weights[t]), b = t + 1 < count ? fixed_weight(weights[t + 1]) : 0;
        to[t] = word_pair(a >> 8, b >> 8);
        to[t + 1] = word_pair(a & 255, b & 255);
      }
    }
  }
  return words;
}

}  // namespace

Across::Across(const Taps& taps, const Shape& source, const std::vector<int>& channels, Method method, int window)
    : pixel_bytes_(int(source.pixel_bytes())) {
  const bool gather = method == Method::Gather, fixed = method == Method::Fixed;
  require(gather || (source.type == Type::U8 && pixel_bytes_ < window), "no kernel for this source");
  const std::vector<Element> elements = list_elements(taps, source, channels);
  const size_t capacity = gather ? window : window / 4;
  const int reach = window - (gather ? 0 : pixel_bytes_);
  const auto weight_windows = [&](int pairs) { return gather ? 0 : fixed ? 2 * pairs : 1; };

  size_t windows = 0;
  groups_.reserve(2 * elements.size() / capacity + 1);
  for (size_t begin = 0, end; begin < elements.size(); begin = end) {
    int low = elements[begin].offset, high = low, most_taps = 1;
    for (end = begin; end < std::min(elements.size(), begin + capacity); ++end) {
      const int offset = elements[end].offset;
      if (std::max(high, offset) - std::min(low, offset) >= reach) break;
      low = std::min(low, offset);
      high = std::max(high, offset);
      most_taps = std::max(most_taps, taps.count[elements[end].pixel]);
    }
    groups_.push_back({low, int32_t(begin), (most_taps + 1) / 2});
    windows += 1 + weight_windows(groups_.back().pairs);
  }

  const int per_pixel = weight_windows((taps.width + 1) / 2);
  const std::vector<uint32_t> words = weight_words(taps, method, per_pixel);
  table_.resize(windows * window);
  uint8_t* table = table_.data();
  for (size_t g = 0; g < groups_.size(); ++g) {
    const Group group = groups_[g];
    const size_t end = g + 1 < groups_.size() ? groups_[g + 1].to : elements.size();
    const int count = weight_windows(group.pairs);
    for (size_t e = group.to, place = 0; e < end; ++e, ++place) {
      const auto [offset, pixel] = elements[e];
      const uint32_t first = offset - group.from;
      if (gather) {
        table[place] = first;
        continue;
      }
      const uint32_t second = first + (fixed || taps.count[pixel] > 1 ? pixel_bytes_ : 0);
      const uint32_t indices = first | second << 16 | 0x80008000;
      std::memcpy(table + 4 * place, &indices, 4);
      for (int w = 0; w < count; ++w) {
        std::memcpy(table + size_t(w + 1) * window + 4 * place, &words[size_t(pixel) * per_pixel + w], 4);
      }
    }
    table += size_t(1 + count) * window;
  }
}

}  // namespace pixfeed
