// Entropy decoding of a sequential JPEG scan. It is most of a JPEG's cost, and libjpeg-turbo's own is built to
// suspend and to unstuff bytes as it goes. With the whole file at hand it can be done in about half the time.
#pragma once

#include <array>
#include <vector>

#include "codecs/header.h"
#include "core/memory.h"

namespace pixfeed {

// A code as a JPEG stores it: how many codes have each length from 1 to 16, and then their symbols.
struct HuffmanSpec {
  const uint8_t* counts;
  const uint8_t* symbols;
};

template <int Bits>
class HuffmanTable {
 public:
  // A symbol and the value bits that follow it. A `length` of 0 stands for no symbol.
  struct Entry {
    uint8_t length;   // of both together
    uint8_t advance;  // along the zigzag
    uint16_t mask;    // of the value bits
  };

  // Returns false for a code that is not a valid one.
  bool build(const HuffmanSpec& spec);
  // The stream's next bit is the highest of `bits`.
  Entry find(uint64_t bits) const { return short_codes_[bits >> (64 - Bits)]; }
  Entry find_long(uint64_t bits) const;

 private:
  std::array<Entry, 1 << Bits> short_codes_;
  std::array<Entry, 256> entries_;
  std::array<uint32_t, 17> end_;   // one past the last code of each length
  std::array<int32_t, 17> place_;  // what to add to a code of each length to find its entry
};

class HuffmanScan {
 public:
  struct Block {
    int component;
    HuffmanSpec dc, ac;
  };
  using Coefficients = int16_t[64];

  // `blocks` are those of one MCU. `data` starts at the scan's first byte.
  HuffmanScan(const std::vector<Block>& blocks, Bytes data, int restart_interval, Buffer& buffer);

  // Decodes the next MCU into zeroed blocks, or passes over it where `blocks` is null. Returns false at anything
  // irregular, without judging it.
  bool next(Coefficients* const* blocks);

 private:
  static constexpr int kMaxBlocks = 10, kMaxComponents = 4;

  bool restart();
  void unstuff();
  template <bool Stores>
  bool decode(Coefficients* const* blocks);

  struct Codes {
    HuffmanTable<9> dc;
    HuffmanTable<11> ac;
  };
  struct Slot {
    const Codes* codes;
    int component;
  };
  std::array<Codes, kMaxComponents> codes_;
  std::vector<Slot> slots_;
  std::array<uint32_t, kMaxComponents> dc_{};
  bool valid_ = true;

  Bytes data_;  // what is not yet unstuffed
  uint8_t* plain_;
  size_t plain_bits_ = 0, position_ = 0;
  int restart_interval_, until_restart_, restarts_ = 0;
};

}  // namespace pixfeed
