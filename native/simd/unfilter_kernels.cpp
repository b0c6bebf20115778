// A PNG pixel depends on its left, upper and upper-left neighbours, so one row cannot be vectorised. A strip
// of rows can: each row runs one pixel behind the row above, in its own 32-bit element of the vector.
#include "simd/kernels.h"
#include "simd/lanes.h"

namespace pixfeed::PIXFEED_LEVEL {
namespace {

constexpr int kRows = 4 * kLanes;

// The Paeth predictor without leaving 8 bits: the corner wins only while it lies in the middle third between
// the other two, and otherwise the one further from it wins.
inline U8 paeth(U8 left, U8 up, U8 corner) {
  const U8 low = min(left, up), high = max(left, up);
  const U8 over_low = subtract_to_zero(corner, low), under_high = subtract_to_zero(high, corner);
  const U8 low_or_corner = under_high <= subtract_to_zero(over_low, under_high) ? low : corner;
  return over_low <= subtract_to_zero(under_high, over_low) ? high : low_or_corner;
}

// Transposes the 4 x 4 elements in each lane of four vectors.
inline void transpose(U32 v[4]) {
  const U32 a = zip_low(v[0], v[2]), b = zip_low(v[1], v[3]);
  const U32 c = zip_high(v[0], v[2]), d = zip_high(v[1], v[3]);
  v[0] = zip_low(a, b);
  v[1] = zip_high(a, b);
  v[2] = zip_low(c, d);
  v[3] = zip_high(c, d);
}

}  // namespace

void unfilter_strip(const uint8_t* const* filtered, const uint8_t* above, uint8_t* const* rows, int pixel_bytes,
                    int pixels) {
  const uint8_t* from[4][kLanes];
  uint8_t* to[4][kLanes];
  U32 filters{};
  I32 delays{};
  for (int row = 0; row < kRows; ++row) {
    from[row % 4][row / 4] = filtered[row] + 1 - row * pixel_bytes;
    to[row % 4][row / 4] = rows[row] - row * pixel_bytes;
    filters[row] = filtered[row][0];
    delays[row] = row;
  }
  const U8 is_sub = (U8)(filters == 1), is_up = (U8)(filters == 2), is_average = (U8)(filters == 3);
  const U8 is_paeth = (U8)(filters == 4);
  const U8 spread = lane_pattern([=](int i) { return i / 4 * pixel_bytes + i % 4; });
  const U8 squeeze = lane_pattern([=](int i) { return (i / pixel_bytes * 4 + i % pixel_bytes) & 15; });

  U8 left{}, corner{};
  for (int step = 0; step < pixels + kRows - 1; step += 4) {
    const ptrdiff_t offset = ptrdiff_t(step) * pixel_bytes;
    U32 block[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) block[i] = (U32)shuffle(load_lanes(from[i], offset), spread);
    transpose(block);
    if (step < kRows) {
      // A row that has not started yet must give zeros: they are its first pixel's neighbours.
      for (int i = 0; i < 4; ++i) block[i] &= (U32)(delays <= step + i);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const U8 up = shift_in(left, load<uint32_t>(above + offset + i * pixel_bytes));
      const U8 average = (left & up) + ((left ^ up) >> 1);
      const U8 simple = (left & is_sub) | (up & is_up) | (average & is_average);
      left = ((U8)block[i] + simple) + (paeth(left, up, corner) & is_paeth);
      corner = up;
      block[i] = (U32)left;
    }
    transpose(block);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) store_lanes(to[i], offset, shuffle((U8)block[i], squeeze));
  }
}

}  // namespace pixfeed::PIXFEED_LEVEL
