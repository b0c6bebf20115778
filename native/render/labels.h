// Effects that bring new ids into a mask first make sure that its type holds them.
#pragma once

#include <algorithm>

#include "core/memory.h"

namespace pixfeed {

// `image` itself where its type holds all these values, else a copy of it in `buffer` as int32.
inline Image widened_for(const Image& image, const double* values, size_t count, Buffer& buffer) {
  const double highest = image.type == Type::U8 ? 255 : 65535;
  if (size_of(image.type) == 4 ||
      std::all_of(values, values + count, [&](double x) { return x >= 0 && x <= highest; })) {
    return image;
  }
  const Image wide = buffer.image({image.height, image.width, image.channels, Type::I32});
  with_type(image.type, [&](auto zero) {
    for (int y = 0; y < image.height; ++y) {
      std::copy_n(image.row<decltype(zero)>(y), image.row_elements(), wide.row<int32_t>(y));
    }
  });
  return wide;
}

}  // namespace pixfeed
