// Stores of whole decoded images. Each fills up to its budget and then stays as it is, because evicting under
// a shuffle would only replace one image by another that is no likelier to be needed.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "files/file.h"

namespace pixfeed {

// Pixels as stored in the file, not yet turned upright.
struct Decoded {
  Image image;
  int orientation = 1;
  bool lossy = false;
  std::shared_ptr<void> owner;

  static Decoded copy_of(const Image& image, int orientation, bool lossy);
};

class Cache {
 public:
  virtual ~Cache() = default;

  // Gives nothing for an entry that is missing, damaged, or from a file with another stamp.
  virtual std::optional<Decoded> find(const std::string& key, const Stamp& stamp) = 0;
  // A hint, to spare the decoding of a whole image that put() would turn down.
  virtual bool has_room(const std::string& key, size_t bytes) = 0;
  virtual void put(const std::string& key, const Stamp& stamp, const Decoded& decoded) = 0;
  virtual int64_t bytes() = 0;
};

std::shared_ptr<Cache> memory_cache(int64_t budget);
// Processes may share `folder`. They count their bytes together in its file "usage", under flock().
std::shared_ptr<Cache> folder_cache(std::string folder, int64_t budget);

}  // namespace pixfeed
