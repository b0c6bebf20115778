// The job that reads one batch's files and their headers, or finds their pixels in the cache.
#pragma once

#include "files/source.h"

namespace pixfeed {

constexpr int64_t kMaxFileBytes = int64_t(1) << 31;

class Sources : public Job {
 public:
  // `cache` may be null.
  Sources(std::vector<std::string> paths, const Reading& reading, std::shared_ptr<Recycler> memory,
          std::shared_ptr<Cache> cache);
  // For images that are in memory already. Such a job is done from the start.
  explicit Sources(std::vector<Decoded> images);

  // All of these are only for a job that is done.
  size_t count() const { return items_.size(); }
  const Source& operator[](size_t index) const;
  // Supplies the pixels of a file that the core cannot decode, before anything is rendered from it.
  void supply(size_t index, Decoded decoded);
  size_t cache_hits() const;
  size_t file_bytes() const;
  // Whether any file is no longer what was read.
  bool changed() const;

 private:
  struct Item {
    std::string path;
    std::optional<Stamp> stamp;
    Source source;
    bool cached = false;
  };

  void run(size_t index, Worker& worker) override;
  void read(Item& item, Worker& worker) const;
  void keep_whole(Item& item, Worker& worker) const;

  std::vector<Item> items_;
  Reading reading_;
  std::string key_suffix_;
  std::shared_ptr<Recycler> memory_;
  std::shared_ptr<Cache> cache_;
};

}  // namespace pixfeed
