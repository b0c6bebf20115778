#include "codecs/header.h"

#include <cstring>

namespace pixfeed {

Format format_of(Bytes file) {
  if (file.size >= 3 && !std::memcmp(file.data, "\xFF\xD8\xFF", 3)) return Format::Jpeg;
  if (file.size >= 8 && !std::memcmp(file.data, "\x89PNG\r\n\x1A\n", 8)) return Format::Png;
  return Format::Foreign;
}

int parse_orientation(Bytes exif) {
  if (exif.size < 8) return 1;
  const bool little = !std::memcmp(exif.data, "II", 2);
  if (!little && std::memcmp(exif.data, "MM", 2)) return 1;
  const auto number = [&](size_t at, int size) {
    uint32_t value = 0;
    for (int i = 0; i < size; ++i) value = value << 8 | exif.data[at + (little ? size - 1 - i : i)];
    return value;
  };
  size_t at = number(4, 4);
  if (at > exif.size - 2) return 1;
  uint32_t entries = number(at, 2);
  for (at += 2; entries > 0 && exif.size - at >= 12; --entries, at += 12) {
    if (number(at, 2) != 0x0112) continue;
    const uint32_t kind = number(at + 2, 2);  // 3 is a short, 4 a long
    const uint32_t value = kind == 3 ? number(at + 8, 2) : kind == 4 ? number(at + 8, 4) : 1;
    return value >= 1 && value <= 8 ? value : 1;
  }
  return 1;
}

}  // namespace pixfeed
