// A file inside a tar or a zip. Python reads the archive's index; this turns the stored bytes into the file's.
#pragma once

#include "codecs/header.h"
#include "core/memory.h"

namespace pixfeed {

constexpr int64_t kMaxFileBytes = int64_t(1) << 31;

struct Member {
  static constexpr int64_t kBare = -1, kZipStored = 0, kZipDeflated = 8;

  int64_t offset = 0, span = 0;  // what to read from the archive; in a zip, it starts with a header
  int64_t packed_size = 0, size = 0;
  int64_t method = kBare, checksum = 0;
};

struct Held {
  Bytes bytes;
  std::shared_ptr<Block> block;
};

void check_file_size(int64_t size);
// `span` is what the member's offset and span name.
Held unpack(Held span, const Member& member, Recycler& memory);

}  // namespace pixfeed
