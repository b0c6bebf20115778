#include "files/member.h"

#include <cstring>

#include "codecs/inflate.h"

namespace pixfeed {
namespace {

[[noreturn]] void damaged() { throw Error("is damaged inside its zip archive"); }

Bytes behind_header(Bytes span, int64_t size) {
  constexpr size_t kHeader = 30;
  if (span.size < kHeader || std::memcmp(span.data, "PK\3\4", 4)) damaged();
  const auto length_at = [&](size_t at) { return size_t(span.data[at] | span.data[at + 1] << 8); };
  const size_t start = kHeader + length_at(26) + length_at(28);
  if (start > span.size || size_t(size) > span.size - start) damaged();
  return {span.data + start, size_t(size)};
}

Held inflated(Bytes packed, size_t size, Recycler& memory) {
  constexpr size_t kBestRatio = 1032;  // of deflate
  if (size / kBestRatio > packed.size) damaged();
  static constexpr uint8_t kZlibHeader[] = {0x78, 0x01};  // a zip leaves it out
  const std::vector<Bytes> chunks{{kZlibHeader, sizeof kZlibHeader}, packed};
  std::shared_ptr<Block> block = memory.take(size);
  try {
    if (Inflater(chunks, false).read(block->data(), size) == size) return {{block->data(), size}, block};
  } catch (const Error&) {
    // Its text speaks of a PNG.
  }
  damaged();
}

}  // namespace

void check_file_size(int64_t size) {
  if (size < 0 || size > kMaxFileBytes) throw Error("is larger than 2 GiB, which is the limit for one file");
}

Held unpack(Held span, const Member& member, Recycler& memory) {
  if (member.method == Member::kBare) return span;
  check_file_size(member.size);
  Held file{behind_header(span.bytes, member.packed_size), span.block};
  if (member.method == Member::kZipDeflated) file = inflated(file.bytes, member.size, memory);
  if (crc32(file.bytes) != member.checksum) damaged();
  return file;
}

}  // namespace pixfeed
