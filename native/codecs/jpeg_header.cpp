#include <cstring>

#include "codecs/header.h"

namespace pixfeed {
namespace {

constexpr uint8_t kEnd = 0xD9, kScan = 0xDA, kExif = 0xE1;
// Each scan is a pass over the whole image, and no encoder writes more than a few dozen.
constexpr int kMaxScans = 500;

bool is_frame(uint8_t marker) { return (marker & 0xF0) == 0xC0 && marker != 0xC4 && marker != 0xC8 && marker != 0xCC; }

// The place of the next marker that ends the image or starts a segment; file.size if there is none.
size_t next_marker(Bytes file, size_t at) {
  while (at + 1 < file.size) {
    const void* found = std::memchr(file.data + at, 0xFF, file.size - 1 - at);
    if (!found) break;
    at = static_cast<const uint8_t*>(found) - file.data + 1;
    const uint8_t marker = file.data[at];
    if (marker > 0x01 && marker != 0xFF && (marker < 0xD0 || marker > 0xD8)) return at;
  }
  return file.size;
}

void parse_frame(uint8_t marker, Bytes segment, JpegHeader& header) {
  if (segment.size < 6) throw Error("is a damaged JPEG: its frame header is too short");
  header.stored = {int(big_endian16(segment.data + 1)), int(big_endian16(segment.data + 3)), segment.data[5]};
  if (!header.stored.valid()) throw Error("is a JPEG whose header gives no size");
  header.progressive = marker == 0xC2;
  const bool common = marker <= 0xC2 && segment.data[0] == 8;
  const int channels = header.stored.channels;
  header.format = common && (channels == 1 || channels == 3) ? Format::Jpeg : Format::Foreign;
}

}  // namespace

JpegHeader parse_jpeg(Bytes file) {
  JpegHeader header;
  int scans = 0;
  bool has_exif = false, first_scan_is_complete = false;
  for (size_t at = next_marker(file, 2); at < file.size; at = next_marker(file, at)) {
    const uint8_t marker = file.data[at++];
    if (marker == kEnd) {
      header.terminated = true;
      break;
    }
    if (file.size - at < 2 || file.size - at < big_endian16(file.data + at)) break;
    const size_t length = big_endian16(file.data + at);
    if (length < 2) continue;
    const Bytes segment{file.data + at + 2, length - 2};
    at += length;
    if (is_frame(marker) && !header.stored.valid()) {
      parse_frame(marker, segment, header);
    } else if (marker == kExif && !has_exif && !scans && segment.size > 6 &&
               !std::memcmp(segment.data, "Exif\0\0", 6)) {
      has_exif = true;
      header.orientation = parse_orientation({segment.data + 6, segment.size - 6});
    } else if (marker == kScan) {
      if (!header.stored.valid()) throw Error("is a damaged JPEG: its pixels come before its size");
      if (++scans > kMaxScans) throw Error("is a JPEG of more than 500 scans, which is the limit");
      first_scan_is_complete = scans == 1 && segment.size > 0 && segment.data[0] == header.stored.channels;
    }
  }
  // Decoding can vouch only for a single sequential scan, and not for the zeros of an unfinished download.
  const bool verifiable = header.format == Format::Jpeg && !header.progressive && first_scan_is_complete &&
                          big_endian16(file.data + file.size - 2) != 0;
  if (!scans || !(header.terminated || verifiable)) throw Error("is cut short: the JPEG ends before its pixels do");
  return header;
}

}  // namespace pixfeed
