// One image on its way in: encoded bytes with their header, or pixels that are already decoded.
#pragma once

#include <variant>

#include "codecs/decode.h"
#include "files/cache.h"

namespace pixfeed {

class Source {
 public:
  Source() = default;
  explicit Source(Decoded decoded) : content_(std::move(decoded)) {}
  // Parses the header, and refuses a file that is cut short or too large. `owner` keeps `bytes` alive.
  Source(Bytes bytes, std::shared_ptr<void> owner, const Reading& reading, Worker& worker);

  // False for a format that Python has to decode.
  bool ready() const { return content_.index() != 0; }
  Bytes bytes() const { return bytes_; }
  size_t held_bytes() const { return std::holds_alternative<Decoded>(content_) ? shape().bytes() : bytes_.size; }
  Shape shape() const;
  int orientation() const;
  bool lossy() const;
  // Whether region() accepts a reduction other than 1.
  bool reducible() const { return reading_.draft && std::holds_alternative<JpegHeader>(content_); }
  bool wants_inspection() const;

  Image region(const Rect& rect, int reduction, Worker& worker) const;
  Decoded decode_whole(Worker& worker) const;

 private:
  const Header& header() const;

  std::variant<std::monostate, Decoded, JpegHeader, PngHeader> content_;
  Reading reading_;
  Bytes bytes_;
  std::shared_ptr<void> owner_;
};

}  // namespace pixfeed
