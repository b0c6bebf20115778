#include "codecs/png_rows.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "simd/kernels.h"

namespace pixfeed {
namespace {

enum Filter : uint8_t { kNone, kSub, kUp, kAverage, kPaeth };

// Large enough to hide the cost of each call to inflate, small enough to stay in the cache.
constexpr size_t kInflateBytes = 384 << 10;

int paeth(int left, int up, int corner) {
  const int to_left = std::abs(up - corner), to_up = std::abs(left - corner);
  const int to_corner = std::abs(left + up - 2 * corner);
  return to_left <= std::min(to_up, to_corner) ? left : to_up <= to_corner ? up : corner;
}

// `row` and `above` have a pixel of zeros before them.
void unfilter_row(const uint8_t* filtered, const uint8_t* above, uint8_t* row, ptrdiff_t step, ptrdiff_t size) {
  const uint8_t* from = filtered + 1;
  const auto add = [&](auto predict) {
    for (ptrdiff_t i = 0; i < size; ++i) row[i] = from[i] + predict(i);
  };
  switch (filtered[0]) {
    case kNone:
      return void(std::memcpy(row, from, size));
    case kSub:
      return add([=](ptrdiff_t i) { return row[i - step]; });
    case kUp:
      return add([=](ptrdiff_t i) { return above[i]; });
    case kAverage:
      return add([=](ptrdiff_t i) { return (row[i - step] + above[i]) >> 1; });
    default:
      return add([=](ptrdiff_t i) { return paeth(row[i - step], above[i], above[i - step]); });
  }
}

}  // namespace

void read_png_rows(Inflater& inflater, const PngHeader& header, int rows, int width, int needed, Worker& worker,
                   const std::function<void(int y, const uint8_t* row)>& take) {
  const Kernels& simd = kernels();
  const int strip = simd.strip_rows;
  const size_t pixel_bits = header.samples * header.bits;
  const int step = int(std::max<size_t>(1, pixel_bits / 8));
  const size_t filtered_stride = (width * pixel_bits + 7) / 8 + 1;
  const size_t needed_bytes = (needed * pixel_bits + 7) / 8;

  const int batch = std::min<size_t>(rows, std::max<size_t>(1, kInflateBytes / filtered_stride / strip) * strip);
  // The kernel's last rows start their reads before their own first pixel.
  uint8_t* const inflated = worker.inflated.reserve(kStripMargin + batch * filtered_stride) + kStripMargin;
  const size_t stride = (kStripMargin + needed_bytes + kSlack + 63) / 64 * 64;
  uint8_t* const space = worker.unfiltered.reserve((strip + 1) * stride);
  uint8_t* const above = space + kStripMargin;
  std::memset(space, 0, stride);
  uint8_t* plain[kMaxStripRows];
  for (int i = 0; i < strip; ++i) {
    plain[i] = above + (i + 1) * stride;
    std::memset(plain[i] - kStripMargin, 0, kStripMargin);
  }

  for (int top = 0; top < rows; top += batch) {
    const int count = std::min(batch, rows - top);
    if (inflater.read(inflated, count * filtered_stride) != count * filtered_stride) {
      throw Error("is cut short: the PNG ends before its pixels do");
    }
    for (int first = 0; first < count; first += strip) {
      const int height = std::min(strip, count - first);
      const uint8_t* filtered[kMaxStripRows];
      bool serial = false;
      for (int i = 0; i < strip; ++i) {
        filtered[i] = inflated + (first + std::min(i, height - 1)) * filtered_stride;
        if (filtered[i][0] > kPaeth) throw Error("is a damaged PNG: a row has an unknown filter");
        serial |= filtered[i][0] != kNone && filtered[i][0] != kUp;
      }
      if (serial && step <= 4) {
        simd.unfilter_strip(filtered, above, plain, step, int(needed_bytes / step));
      } else {
        for (int i = 0; i < height; ++i) {
          unfilter_row(filtered[i], i ? plain[i - 1] : above, plain[i], step, needed_bytes);
        }
      }
      for (int i = 0; i < height; ++i) take(top + first + i, plain[i]);
      std::memcpy(above, plain[height - 1], needed_bytes);
    }
  }
}

}  // namespace pixfeed
