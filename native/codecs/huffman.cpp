#include "codecs/huffman.h"

#include <algorithm>
#include <cstring>

namespace pixfeed {
namespace {

// The most that one MCU can read, since running out of data is only checked after each.
constexpr size_t kPadding = 10 * 64 * 4 + 32;
constexpr uint8_t kEndOfBlock = 64;

// Where each step of the zigzag lies in a block. Steps past the end, such as an end-of-block code takes, lead to the
// last place: such a code writes a zero, and that place still holds one.
constexpr std::array<uint8_t, 128> kZigzag = [] {
  std::array<uint8_t, 128> places{};
  size_t step = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int i = 0; i <= diagonal; ++i) {
      const int row = diagonal % 2 ? i : diagonal - i, column = diagonal - row;
      if (row < 8 && column < 8) places[step++] = row * 8 + column;
    }
  }
  while (step < places.size()) places[step++] = 63;
  return places;
}();

class BitReader {
 public:
  BitReader(const uint8_t* data, size_t position) : start_(data), next_(data + position / 8) {
    refill();
    skip(position % 8);
  }
  // Afterwards at least 56 bits are there.
  void refill() {
    uint64_t word;
    std::memcpy(&word, next_, 8);
    bits_ |= __builtin_bswap64(word) >> count_;
    next_ += (63 - count_) >> 3;
    count_ |= 56;
  }
  size_t position() const { return (next_ - start_) * 8 - count_; }

  // Reads one symbol and its value, using at most 26 of the bits that are there.
  template <class Table>
  __attribute__((always_inline)) bool read(const Table& table, unsigned& step, int& value) {
    auto entry = table.find(bits_);
    const bool is_long = __builtin_expect(!entry.length, false);
    if (is_long) {
      refill();
      entry = table.find_long(bits_);
      if (!entry.length) return false;
    }
    value = int(bits_ >> (64 - entry.length)) & entry.mask;
    value -= (2 * value - entry.mask) >> 31 & entry.mask;
    step += entry.advance;
    skip(entry.length);
    if (is_long) refill();
    return true;
  }

 private:
  void skip(unsigned count) {
    bits_ <<= count;
    count_ -= count;
  }

  const uint8_t *start_, *next_;
  uint64_t bits_ = 0;
  unsigned count_ = 0;
};

}  // namespace

template <int Bits>
bool HuffmanTable<Bits>::build(const HuffmanSpec& spec) {
  uint32_t code = 0, index = 0, filled = 0;
  for (int length = 1; length <= 16; ++length, code *= 2) {
    const uint32_t count = spec.counts[length - 1];
    if (code + count > 1u << length || index + count > entries_.size()) return false;
    place_[length] = int32_t(index) - int32_t(code);
    for (end_[length] = code + count; code < end_[length]; ++code, ++index) {
      const int run = spec.symbols[index] >> 4, size = spec.symbols[index] & 15;
      entries_[index] = {uint8_t(length + size), uint8_t(size || run == 15 ? run + 1 : kEndOfBlock),
                         uint16_t((1 << size) - 1)};
      if (length > Bits) continue;
      std::fill_n(&short_codes_[filled], 1 << (Bits - length), entries_[index]);
      filled += 1 << (Bits - length);
    }
  }
  std::fill(short_codes_.begin() + filled, short_codes_.end(), Entry{});
  return true;
}

template <int Bits>
typename HuffmanTable<Bits>::Entry HuffmanTable<Bits>::find_long(uint64_t bits) const {
  for (int length = Bits + 1; length <= 16; ++length) {
    const uint32_t code = bits >> (64 - length);
    if (code < end_[length]) return entries_[(code + place_[length]) & 255];
  }
  return {};
}

HuffmanScan::HuffmanScan(const std::vector<Block>& blocks, Bytes data, int restart_interval, Buffer& buffer)
    : data_(data),
      plain_(buffer.reserve(data.size + kPadding)),
      restart_interval_(restart_interval),
      until_restart_(restart_interval) {
  require(blocks.size() <= kMaxBlocks, "too many blocks in an MCU");
  const Block* last = nullptr;
  size_t built = 0;
  for (const Block& block : blocks) {
    require(block.component >= 0 && block.component < kMaxComponents, "no such component");
    if (!last || block.dc.counts != last->dc.counts || block.ac.counts != last->ac.counts) {
      Codes& codes = codes_.at(built++);
      valid_ = valid_ && codes.dc.build(block.dc) && codes.ac.build(block.ac);
    }
    slots_.push_back({&codes_[built - 1], block.component});
    last = &block;
  }
  unstuff();
}

// Copies the data up to the next marker, without the zero that follows each 0xFF in it.
void HuffmanScan::unstuff() {
  const uint8_t *from = data_.data, *const end = from + data_.size;
  uint8_t* to = plain_;
  while (from < end) {
    const auto* found = static_cast<const uint8_t*>(std::memchr(from, 0xFF, end - from));
    const size_t size = (found ? found : end) - from;
    std::memcpy(to, from, size);
    to += size;
    from += size;
    if (end - from < 2 || from[1] != 0) break;
    *to++ = 0xFF;
    from += 2;
  }
  std::memset(to, 0, kPadding);
  data_ = {from, size_t(end - from)};
  plain_bits_ = (to - plain_) * 8;
  position_ = 0;
}

bool HuffmanScan::restart() {
  if (data_.size < 2 || data_.data[1] != 0xD0 + restarts_++ % 8 || plain_bits_ - position_ >= 8) return false;
  data_ = {data_.data + 2, data_.size - 2};
  dc_ = {};
  until_restart_ = restart_interval_;
  unstuff();
  return true;
}

template <bool Stores>
bool HuffmanScan::decode(Coefficients* const* blocks) {
  BitReader reader(plain_, position_);
  for (const Slot slot : slots_) {
    int16_t* const block = Stores ? **blocks++ : nullptr;
    unsigned step = 0;
    int value;
    reader.refill();
    if (!reader.read(slot.codes->dc, step, value)) return false;
    dc_[slot.component] += value;
    if constexpr (Stores) block[0] = int16_t(dc_[slot.component]);
    const auto& ac = slot.codes->ac;
    for (step = 0;;) {
      if (!reader.read(ac, step, value)) return false;
      if constexpr (Stores) block[kZigzag[step]] = value;
      if (step >= 63) break;
      reader.refill();
      if (!reader.read(ac, step, value)) return false;
      if constexpr (Stores) block[kZigzag[step]] = value;
      if (step >= 63) break;
    }
  }
  position_ = reader.position();
  return position_ <= plain_bits_;
}

bool HuffmanScan::next(Coefficients* const* blocks) {
  valid_ = valid_ && (!restart_interval_ || until_restart_ || restart()) &&
           (blocks ? decode<true>(blocks) : decode<false>(nullptr));
  until_restart_ -= restart_interval_ != 0;
  return valid_;
}

}  // namespace pixfeed
