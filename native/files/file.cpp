#include "files/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

namespace pixfeed {
namespace {

int64_t nanoseconds(const timespec& time) { return int64_t(uint64_t(time.tv_sec) * 1000000000 + time.tv_nsec); }

template <class Byte, class Call>
bool move_all(Call call, int descriptor, Byte* at, size_t size, int64_t offset) {
  while (size) {
    errno = 0;
    const ssize_t moved = call(descriptor, at, size, offset);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    at += moved;
    size -= moved;
    offset += moved;
  }
  return true;
}

}  // namespace

Stamp::Stamp(const struct stat& status)
    : size(status.st_size),
      modified(nanoseconds(status.st_mtim)),
      changed(nanoseconds(status.st_ctim)),
      inode(status.st_ino) {}

std::optional<Stamp> Stamp::of(const std::string& path) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return Stamp(status);
}

File::File(const std::string& path, int flags) {
  do {
    descriptor_ = open(path.c_str(), flags | O_CLOEXEC, 0666);
  } while (descriptor_ < 0 && errno == EINTR);
}

File::~File() {
  if (*this) close(descriptor_);
}

bool File::read(void* to, size_t size, int64_t offset) const {
  return move_all(pread, descriptor_, static_cast<uint8_t*>(to), size, offset);
}

bool File::write(const void* from, size_t size, int64_t offset) const {
  return move_all(pwrite, descriptor_, static_cast<const uint8_t*>(from), size, offset);
}

}  // namespace pixfeed
