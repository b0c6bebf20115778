// One file for each image: an Entry, the key, zeros up to a multiple of 64, the pixels, and kSlack zeros.
// It appears by rename() once it is complete, and its checksum is verified each time that it is mapped.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <type_traits>

#include "codecs/inflate.h"
#include "files/cache.h"

namespace pixfeed {
namespace {

constexpr uint32_t kVersion = 1;

struct Entry {
  uint32_t checksum;  // of all that follows it, up to the last pixel
  uint32_t version;
  Stamp stamp;
  Shape shape;
  int32_t orientation, lossy;
};
static_assert(std::has_unique_object_representations_v<Entry> && sizeof(Entry) == 64);

size_t pixels_offset(const std::string& key) { return (sizeof(Entry) + key.size() + 1 + 63) / 64 * 64; }
int64_t file_size(const std::string& key, size_t pixels) { return pixels_offset(key) + pixels + kSlack; }

int64_t size_on_disk(const std::string& path) { return Stamp::of(path).value_or(Stamp()).size; }

// The folder's count of bytes, locked against every other thread and process.
class Usage {
 public:
  explicit Usage(const std::string& folder) : file_(folder + "/usage", O_RDWR | O_NOFOLLOW) {
    if (!file_) return;
    while (!(usable_ = flock(file_.descriptor(), LOCK_EX) == 0) && errno == EINTR) continue;
    usable_ = usable_ && file_.read(&bytes_, sizeof bytes_, 0) && bytes_ >= 0 && bytes_ < INT64_MAX / 2;
  }
  // Closing would not unlock while a forked child holds a copy of the descriptor.
  ~Usage() {
    if (file_) flock(file_.descriptor(), LOCK_UN);
  }

  int64_t bytes() const { return usable_ ? bytes_ : 0; }
  bool allows(int64_t more, int64_t budget) const { return usable_ && more <= budget - bytes_; }
  void add(int64_t change) {
    bytes_ = std::max<int64_t>(0, bytes() + change);
    if (usable_) file_.write(&bytes_, sizeof bytes_, 0);
  }

 private:
  File file_;
  bool usable_ = false;
  int64_t bytes_ = 0;
};

class FolderCache : public Cache {
 public:
  FolderCache(std::string folder, int64_t budget) : folder_(std::move(folder)), budget_(budget) {}

  std::optional<Decoded> find(const std::string& key, const Stamp& stamp) override {
    const File file(stem(key) + ".pixels", O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    Entry entry;
    struct stat status;
    if (!file || fstat(file.descriptor(), &status) != 0 || !file.read(&entry, sizeof entry, 0)) return {};
    const auto type = static_cast<uint32_t>(entry.shape.type);
    if (entry.version != kVersion || !(entry.stamp == stamp) || !entry.shape.valid() ||
        type > static_cast<uint32_t>(Type::F32) || entry.orientation < 1 || entry.orientation > 8 ||
        status.st_size != file_size(key, entry.shape.bytes())) {
      return {};
    }
    const size_t size = status.st_size;
    void* const address = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.descriptor(), 0);
    if (address == MAP_FAILED) return {};
    std::shared_ptr<void> mapping(address, [size](void* start) { munmap(start, size); });
    auto* const bytes = static_cast<uint8_t*>(address);
    if (std::memcmp(bytes + sizeof entry, key.c_str(), key.size() + 1) ||
        crc32({bytes + 4, size - kSlack - 4}) != entry.checksum) {
      return {};
    }
    return Decoded{Image(entry.shape, bytes + pixels_offset(key)), entry.orientation, entry.lossy != 0,
                   std::move(mapping)};
  }

  bool has_room(const std::string& key, size_t size) override {
    const int64_t growth = file_size(key, size) - size_on_disk(stem(key) + ".pixels");
    return !write_failed_ && Usage(folder_).allows(growth, budget_);
  }

  void put(const std::string& key, const Stamp& stamp, const Decoded& decoded) override {
    static std::atomic<uint64_t> serial{0};
    const std::string path = stem(key) + ".pixels";
    const std::string partial = stem(key) + "." + std::to_string(getpid()) + "." + std::to_string(serial++) + ".part";
    const int64_t size = file_size(key, decoded.image.bytes());
    std::optional<File> file;
    {
      // The file has its full size from the start, so a process that recounts the folder finds the same sum.
      Usage usage(folder_);
      remove(path, usage);
      if (write_failed_ || !usage.allows(size, budget_)) return;
      if (!file.emplace(partial, O_WRONLY | O_CREAT | O_EXCL)) return void(write_failed_ = true);
      if (ftruncate(file->descriptor(), size) == 0) usage.add(size);
    }
    const bool written = write(*file, key, stamp, decoded);
    Usage usage(folder_);
    remove(path, usage);
    if (!written || std::rename(partial.c_str(), path.c_str()) != 0) {
      remove(partial, usage);
      write_failed_ = true;
    }
  }

  int64_t bytes() override { return Usage(folder_).bytes(); }

 private:
  std::string stem(const std::string& key) const {
    uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
    for (unsigned char letter : key) hash = (hash ^ letter) * 0x100000001B3;
    char name[18];
    std::snprintf(name, sizeof name, "/%016llx", static_cast<unsigned long long>(hash));
    return folder_ + name;
  }

  static void remove(const std::string& path, Usage& usage) {
    const int64_t size = size_on_disk(path);
    if (unlink(path.c_str()) == 0) usage.add(-size);
  }

  static bool write(const File& file, const std::string& key, const Stamp& stamp, const Decoded& decoded) {
    const Image& image = decoded.image;
    require(image.stride == image.row_bytes(), "cached pixels must be contiguous");
    const Entry entry{0, kVersion, stamp, image, decoded.orientation, decoded.lossy};
    std::vector<uint8_t> head(pixels_offset(key));
    std::memcpy(head.data(), &entry, sizeof entry);
    std::memcpy(head.data() + sizeof entry, key.data(), key.size());
    const uint32_t checksum = crc32({image.data, image.bytes()}, crc32({head.data() + 4, head.size() - 4}));
    std::memcpy(head.data(), &checksum, 4);
    const uint8_t slack[kSlack] = {};
    return file.write(head.data(), head.size(), 0) && file.write(image.data, image.bytes(), head.size()) &&
           file.write(slack, kSlack, head.size() + image.bytes());
  }

  const std::string folder_;
  const int64_t budget_;
  std::atomic<bool> write_failed_{false};
};

}  // namespace

std::shared_ptr<Cache> folder_cache(std::string folder, int64_t budget) {
  return std::make_shared<FolderCache>(std::move(folder), budget);
}

}  // namespace pixfeed
