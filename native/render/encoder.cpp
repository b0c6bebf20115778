#include "render/encoder.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>

namespace pixfeed {
namespace {

class ValueEncoder : public Encoder {
 public:
  ValueEncoder(Affine::Scaling scaling, float scale, const std::vector<float>& mean,
               const std::vector<float>& deviation)
      : scaling_(scaling), scale_(scale), channels_(int(mean.size())) {
    require(mean.size() == deviation.size() && mean.size() <= kMaxChannels, "bad normalisation");
    // A vector's worth for each channel alone, and then as many with the channels in turn.
    for (int i = 0; i < 2 * channels_ * kRun; ++i) {
      const int channel = i < channels_ * kRun ? i / kRun : i % channels_;
      mean_.push_back(mean[channel]);
      deviation_.push_back(deviation[channel]);
    }
  }

  void encode(const uint8_t* from, Type from_type, int step, int channel, uint8_t* to, Type to_type,
              size_t count) const override {
    require(from_type != Type::I32 && to_type != Type::I32 && to_type <= Type::BF16, "not a type of intensities");
    if (!channels_) {
      if (step == 1 && from_type == to_type) return void(std::memcpy(to, from, count * size_of(to_type)));
      return kernels().store_values(from, from_type, step, nullptr, to, to_type, count);
    }
    const int start = (channel < 0 ? channels_ : channel) * kRun;
    const Affine affine{scaling_, scale_, &mean_[start], &deviation_[start], (channel < 0 ? channels_ : 1) * kRun};
    kernels().store_values(from, from_type, step, &affine, to, to_type, count);
  }

  void encode_fill(double value, uint8_t* to, Type to_type) const override {
    require(to_type != Type::I32 && to_type <= Type::BF16, "not a type of intensities");
    const float values[kRun] = {float(value)};
    kernels().store_values(reinterpret_cast<const uint8_t*>(values), Type::F32, 1, nullptr, to, to_type, 1);
  }

  bool changes_values() const override { return channels_ != 0; }
  bool accepts(size_t channels) const override { return !channels_ || channels == size_t(channels_); }

 private:
  static constexpr int kRun = 16;

  Affine::Scaling scaling_;
  float scale_;
  int channels_;
  std::vector<float> mean_, deviation_;
};

template <class Visit>
void with_label_type(Type type, Visit&& visit) {
  if (type == Type::I8) return visit(int8_t{});
  if (type == Type::I16) return visit(int16_t{});
  if (type == Type::I64) return visit(int64_t{});
  with_type(type, visit);
}

template <class To>
constexpr bool holds(int64_t id) {
  if constexpr (std::is_floating_point_v<To>) {
    return id >= -(1 << 24) && id <= (1 << 24);
  } else {
    return id >= std::numeric_limits<To>::min() && id <= std::numeric_limits<To>::max();
  }
}

template <class To>
To narrowed(int64_t id) {
  if (holds<To>(id)) return To(id);
  throw Error("has the id " + std::to_string(id) + ", which mask_dtype cannot hold", "label-range",
              "Choose a wider mask_dtype");
}

class LabelEncoder : public Encoder {
 public:
  explicit LabelEncoder(std::vector<std::vector<Relabel>> rules) : rules_(std::move(rules)) {
    for (const auto& list : rules_) {
      for (const Relabel& rule : list) {
        require((rule.slope == 0 || rule.slope == 1) && holds<int32_t>(rule.offset), "bad relabelling");
      }
    }
    for (int id = 0; id < 256; ++id) byte_ids_[id] = relabel(id);
    const auto [lowest, highest] = std::minmax_element(byte_ids_.begin(), byte_ids_.end());
    lowest_byte_id_ = *lowest;
    highest_byte_id_ = *highest;
  }

  void encode(const uint8_t* from, Type from_type, int step, int, uint8_t* to, Type to_type,
              size_t count) const override {
    require(from_type != Type::F32, "not a type of labels");
    with_type(from_type, [&](auto from_zero) {
      with_label_type(to_type, [&](auto to_zero) {
        if constexpr (std::is_integral_v<decltype(from_zero)>) {
          convert(reinterpret_cast<const decltype(from_zero)*>(from), step, reinterpret_cast<decltype(to_zero)*>(to),
                  count);
        }
      });
    });
  }

  void encode_fill(double value, uint8_t* to, Type to_type) const override {
    require(std::abs(value) < 1e18, "bad fill");
    with_label_type(to_type, [&](auto zero) {
      const auto id = narrowed<decltype(zero)>(int64_t(value));
      std::memcpy(to, &id, sizeof id);
    });
  }

  bool changes_values() const override { return !rules_.empty(); }
  bool accepts(size_t) const override { return true; }

 private:
  int64_t relabel(int64_t id) const {
    for (const auto& list : rules_) {
      const auto rule =
          std::find_if(list.begin(), list.end(), [&](const Relabel& r) { return r.low <= id && id <= r.high; });
      if (rule != list.end()) id = id * rule->slope + rule->offset;
    }
    return id;
  }

  template <class From, class To>
  void convert(const From* __restrict from, size_t step, To* __restrict to, size_t count) const {
    constexpr bool kWidens = holds<To>(std::numeric_limits<From>::min()) && holds<To>(std::numeric_limits<From>::max());
    if (kWidens && rules_.empty() && step == 1) return void(std::copy_n(from, count, to));
    if (sizeof(From) == 1 && holds<To>(lowest_byte_id_) && holds<To>(highest_byte_id_)) {
      for (size_t x = 0; x < count; ++x) to[x] = To(byte_ids_[uint8_t(from[x * step])]);
      return;
    }
    // Masks are long runs of one id.
    for (size_t x = 0; x < count;) {
      const From id = from[x * step];
      const To result = narrowed<To>(relabel(id));
      for (; x < count && from[x * step] == id; ++x) to[x] = result;
    }
  }

  const std::vector<std::vector<Relabel>> rules_;
  std::array<int64_t, 256> byte_ids_;
  int64_t lowest_byte_id_, highest_byte_id_;
};

}  // namespace

std::shared_ptr<Encoder> value_encoder(Affine::Scaling scaling, float scale, const std::vector<float>& mean,
                                       const std::vector<float>& deviation) {
  return std::make_shared<ValueEncoder>(scaling, scale, mean, deviation);
}

std::shared_ptr<Encoder> label_encoder(std::vector<std::vector<Relabel>> rules) {
  return std::make_shared<LabelEncoder>(std::move(rules));
}

}  // namespace pixfeed
