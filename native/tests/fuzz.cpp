// libFuzzer targets for the parsers. A file may be refused, but must not crash, and its regions must agree.
#include <cstring>

#include "codecs/inflate.h"
#include "files/source.h"
#include "tests/check.h"

using namespace pixfeed;

namespace {

void decode(Bytes file, bool regions_must_agree) {
  Dice dice(file.size);
  Worker worker;
  Reading reading{dice.below(5), 8 * dice.below(3), dice.below(4) == 0, dice.below(2) == 0};
  reading.max_pixels = 1 << 16;
  try {
    const Source source(file, nullptr, reading, worker);
    if (!source.ready()) return;
    const Decoded whole = source.decode_whole(worker);
    const Rect rect = dice.rect(whole.image.height, whole.image.width);
    const Image part = source.region(rect, 1, worker), expected = whole.image.crop(rect);
    for (int y = 0; y < rect.height && regions_must_agree; ++y) {
      CHECK(!std::memcmp(part.row(y), expected.row(y), part.row_bytes()));
    }
  } catch (const Error&) {
  }
}

[[maybe_unused]] void fuzz_png(Bytes input) {
  // Mends the checksums, or hardly any mutation would get past them. One size in eight is left broken.
  std::vector<uint8_t> file(input.data, input.data + input.size);
  for (size_t at = 8; input.size % 8 && at + 12 <= file.size();) {
    const size_t size = big_endian32(&file[at]);
    if (size > file.size() - at - 12) break;
    const uint32_t checksum = __builtin_bswap32(crc32({&file[at + 4], size + 4}));
    std::memcpy(&file[at + 8 + size], &checksum, 4);
    at += size + 12;
  }
  decode({file.data(), file.size()}, true);
}

// What libjpeg makes of nonsense is not defined, so here only crashes count.
[[maybe_unused]] void fuzz_jpeg(Bytes input) { decode(input, false); }

[[maybe_unused]] void fuzz_exif(Bytes input) {
  const int orientation = parse_orientation(input);
  CHECK(orientation >= 1 && orientation <= 8);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  PIXFEED_FUZZ_TARGET({data, size});
  return 0;
}
