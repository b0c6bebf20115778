#include "render/blend.h"

#include <algorithm>
#include <cstring>

#include "render/rows.h"

namespace pixfeed {
namespace {

Shape plane_of(const Shape& sample, bool planar) {
  require(sample.valid() && sample.type != Type::I32 && sample.type <= Type::BF16, "not a batch of images");
  return {sample.height, sample.width, planar ? 1 : sample.channels, sample.type};
}

// Few enough that the bands of a whole batch stay in the processor's cache.
int band_rows(const Shape& plane) { return int(std::max<size_t>(1, 4096 / plane.row_bytes())); }
int bands_of(const Shape& plane) { return (plane.height - 1) / band_rows(plane) + 1; }

float from_bits(uint32_t bits) {
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

float from_half(uint16_t half) {
  const uint32_t sign = uint32_t(half & 0x8000) << 16, size = uint32_t(half & 0x7FFF) << 13;
  return from_bits(sign | size | (size >= 0x7C00 << 13 ? 0x7F800000 : 0)) * 0x1p112f;
}

const float* floats_of(const uint8_t* from, Type type, float* scratch, size_t count) {
  if (type == Type::F32) return reinterpret_cast<const float*>(from);
  const auto* words = reinterpret_cast<const uint16_t*>(from);
  if (type == Type::F16) {
    std::transform(words, words + count, scratch, from_half);
  } else if (type == Type::BF16) {
    std::transform(words, words + count, scratch, [](uint32_t word) { return from_bits(word << 16); });
  } else {
    load_floats(from, type, scratch, count);
  }
  return scratch;
}

}  // namespace

Blend::Blend(std::shared_ptr<Block> source, std::shared_ptr<Block> target, const Shape& sample, bool planar,
             std::vector<Mix> mixes)
    : Job(size_t(bands_of(plane_of(sample, planar))) * (planar ? sample.channels : 1)),
      source_(std::move(source)),
      target_(std::move(target)),
      plane_(plane_of(sample, planar)),
      sample_bytes_(sample.bytes()),
      mixes_(std::move(mixes)) {
  require(mixes_.size() <= std::min(source_->size(), target_->size()) / sample_bytes_, "the batch exceeds its block");
  for (const Mix& mix : mixes_) {
    require(mix.partner < mixes_.size() && mix.box.inside(sample.height, sample.width), "a mix is out of range");
  }
}

void Blend::run(size_t index, Worker& worker) {
  const size_t bands = bands_of(plane_), row_bytes = plane_.row_bytes();
  const int top = int(index % bands) * band_rows(plane_), bottom = std::min(top + band_rows(plane_), plane_.height);
  const size_t start = index / bands * plane_.bytes() + top * row_bytes, band_bytes = (bottom - top) * row_bytes;
  const auto crosses = [&](const Mix& mix) { return mix.box.top < bottom && mix.box.bottom() > top; };
  if (source_ == target_ && std::none_of(mixes_.begin(), mixes_.end(), crosses)) return;

  uint8_t* const before = worker.stages[0].reserve(band_bytes * mixes_.size());
  for (size_t i = 0; i < mixes_.size(); ++i) {
    std::memcpy(before + i * band_bytes, source_->data() + i * sample_bytes_ + start, band_bytes);
  }
  auto mixed = float_row(plane_.row_elements()), spare = float_row(plane_.row_elements());
  for (size_t i = 0; i < mixes_.size(); ++i) {
    const auto& [partner, weight, box] = mixes_[i];
    uint8_t* const to = target_->data() + i * sample_bytes_ + start;
    if (source_ != target_) std::memcpy(to, before + i * band_bytes, band_bytes);
    const size_t count = size_t(box.width) * plane_.channels;
    const float weights[] = {float(weight), float(1 - weight)};
    for (int y = std::max(top, box.top); y < std::min(bottom, box.bottom()); ++y) {
      const size_t at = (y - top) * row_bytes + box.left * plane_.pixel_bytes();
      const uint8_t *own = before + i * band_bytes + at, *other = before + partner * band_bytes + at;
      if (weight == 0) {
        std::memcpy(to + at, other, box.width * plane_.pixel_bytes());
        continue;
      }
      const float* rows[] = {floats_of(own, plane_.type, mixed.data(), count),
                             floats_of(other, plane_.type, spare.data(), count)};
      kernels().weighted_sum(rows, weights, 2, mixed.data(), count);
      store_floats(mixed.data(), to + at, plane_.type, count);
    }
  }
  worker.spent(kTransforming);
}

}  // namespace pixfeed
