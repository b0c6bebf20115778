#include "files/sources.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace pixfeed {
namespace {

[[noreturn]] void unreadable() {
  if (errno == ENOENT) throw Error("is missing");
  throw Error("cannot be read: " + (errno ? std::generic_category().message(errno) : "it shrank meanwhile"));
}

// File times advance in ticks of up to 10 ms. Once the tick of a file's last change is over, any further
// change gives it a new stamp.
void outwait_tick(const Stamp& stamp) {
  constexpr std::chrono::milliseconds kTick(11);
  const auto age = std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(stamp.changed);
  if (age.count() >= 0 && age < kTick) std::this_thread::sleep_for(kTick - age);
}

}  // namespace

Sources::Sources(std::vector<std::string> paths, const Reading& reading, std::shared_ptr<Recycler> memory,
                 std::shared_ptr<Cache> cache)
    : Job(paths.size()), items_(paths.size()), reading_(reading), memory_(std::move(memory)), cache_(std::move(cache)) {
  for (size_t i = 0; i < paths.size(); ++i) items_[i].path = std::move(paths[i]);
  if (!cache_) return;
  key_suffix_ = "\n" + jpeg_library();
  for (int64_t option : {int64_t(reading.channels), int64_t(reading.depth), int64_t(reading.labels),
                         int64_t(reading.fast_dct), int64_t(reading.draft), reading.max_pixels}) {
    key_suffix_ += " " + std::to_string(option);
  }
}

Sources::Sources(std::vector<Decoded> images) : Job(0), items_(images.size()) {
  for (size_t i = 0; i < images.size(); ++i) items_[i].source = Source(std::move(images[i]));
}

void Sources::run(size_t index, Worker& worker) {
  Item& item = items_[index];
  if (cache_ && (item.stamp = Stamp::of(item.path))) {
    if (auto decoded = cache_->find(item.path + key_suffix_, *item.stamp)) {
      item.source = Source(std::move(*decoded));
      item.cached = true;
      return worker.spent(kReading);
    }
    outwait_tick(*item.stamp);
  }
  read(item, worker);
  worker.spent(kReading);
  // A draft's pixels depend on the crop, so there is no one image to keep.
  if (item.source.ready() && !item.source.reducible()) keep_whole(item, worker);
}

void Sources::read(Item& item, Worker& worker) const {
  const File file(item.path, O_RDONLY);
  struct stat status;
  if (!file || fstat(file.descriptor(), &status) != 0) unreadable();
  item.stamp = Stamp(status);
  if (!S_ISREG(status.st_mode)) throw Error("is not a regular file");
  if (status.st_size > kMaxFileBytes) throw Error("is larger than 2 GiB, which is the limit for one file");
  const size_t size = status.st_size;
  std::shared_ptr<Block> block = memory_->take(size);
  if (!file.read(block->data(), size, 0)) unreadable();
  item.source = Source({block->data(), size}, block, reading_, worker);
}

void Sources::keep_whole(Item& item, Worker& worker) const {
  const bool cacheable = cache_ && cache_->has_room(item.path + key_suffix_, item.source.shape().bytes());
  if (!cacheable && !reading_.whole) return;
  Decoded decoded;
  try {
    decoded = item.source.decode_whole(worker);
  } catch (const Error&) {
    // The cache must not change the outcome, and the damage may lie outside this sample's region.
    if (reading_.whole) throw;
    return;
  }
  worker.spent(kDecoding);
  if (cacheable) cache_->put(item.path + key_suffix_, *item.stamp, decoded);
  item.source = Source(std::move(decoded));
  worker.spent(kReading);
}

const Source& Sources::operator[](size_t index) const {
  require(done() && index < items_.size(), "no such source");
  return items_[index].source;
}

void Sources::supply(size_t index, Decoded decoded) {
  require(!(*this)[index].ready(), "the source has its pixels already");
  Item& item = items_[index];
  if (cache_ && item.stamp) cache_->put(item.path + key_suffix_, *item.stamp, decoded);
  item.source = Source(std::move(decoded));
}

size_t Sources::cache_hits() const {
  require(done(), "the job is still running");
  return std::count_if(items_.begin(), items_.end(), [](const Item& item) { return item.cached; });
}

size_t Sources::file_bytes() const {
  require(done(), "the job is still running");
  size_t total = 0;
  for (const Item& item : items_) total += item.stamp && !item.cached ? item.stamp->size : 0;
  return total;
}

bool Sources::changed() const {
  require(done(), "the job is still running");
  return std::any_of(items_.begin(), items_.end(),
                     [](const Item& item) { return !(Stamp::of(item.path) == item.stamp); });
}

}  // namespace pixfeed
