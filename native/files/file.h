// Thin owners of POSIX files.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "core/image.h"

namespace pixfeed {

// Changes whenever a file's bytes may have. The change time catches a copy that kept size and date.
struct Stamp {
  int64_t size = 0, modified = 0, changed = 0;
  uint64_t inode = 0;

  Stamp() = default;
  explicit Stamp(const struct stat& status);
  static std::optional<Stamp> of(const std::string& path);
  bool operator==(const Stamp& other) const {
    return size == other.size && modified == other.modified && changed == other.changed && inode == other.inode;
  }
};

class File {
 public:
  // On failure the object is false, and errno says why.
  File(const std::string& path, int flags);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  // These return false unless every byte was moved.
  bool read(void* to, size_t size, int64_t offset) const;
  bool write(const void* from, size_t size, int64_t offset) const;

 private:
  int descriptor_;
};

}  // namespace pixfeed
