#include "files/source.h"

namespace pixfeed {
namespace {

void check_size(const Shape& shape, const Reading& reading) {
  if (int64_t(shape.height) * shape.width <= reading.max_pixels) return;
  throw Error("claims " + std::to_string(shape.width) + "x" + std::to_string(shape.height) +
                  " pixels, more than the limit of " + std::to_string(reading.max_pixels),
              "unreadable", "If that is its real size, raise Decode(max_pixels=...)");
}

}  // namespace

Source::Source(Bytes bytes, std::shared_ptr<void> owner, const Reading& reading, Worker& worker)
    : reading_(reading), bytes_(bytes), owner_(std::move(owner)) {
  if (!bytes.size) throw Error("is empty");
  const Format format = reading.defers ? Format::Foreign : format_of(bytes);
  if (format == Format::Jpeg) {
    const JpegHeader header = parse_jpeg(bytes);
    check_size(header.stored, reading);
    if (header.format == Format::Jpeg) content_ = header;
  } else if (format == Format::Png) {
    content_ = parse_png(bytes);
    check_size(header().stored, reading);
  }
  if (ready() && !header().terminated) region({shape().height - 1, 0, 1, shape().width}, 1, worker);
}

const Header& Source::header() const {
  if (const auto* jpeg = std::get_if<JpegHeader>(&content_)) return *jpeg;
  return std::get<PngHeader>(content_);
}

Shape Source::shape() const {
  if (const auto* decoded = std::get_if<Decoded>(&content_)) return decoded->image;
  return shape_as_read(header(), reading_);
}

int Source::orientation() const {
  const auto* decoded = std::get_if<Decoded>(&content_);
  return decoded ? decoded->orientation : header().orientation;
}

bool Source::lossy() const {
  const auto* decoded = std::get_if<Decoded>(&content_);
  return decoded ? decoded->lossy : header().format == Format::Jpeg;
}

bool Source::wants_inspection() const {
  const auto* png = std::get_if<PngHeader>(&content_);
  if (!png || !reading_.inspects) return false;
  return reading_.inspects > 1 || png->bits == 16 || png->keyed || png->animated || png->stored.channels % 2 == 0;
}

Image Source::region(const Rect& rect, int reduction, Worker& worker) const {
  if (const auto* decoded = std::get_if<Decoded>(&content_)) return decoded->image.crop(rect);
  if (const auto* jpeg = std::get_if<JpegHeader>(&content_)) {
    return decode_jpeg(bytes_, *jpeg, reading_, rect, reduction, worker);
  }
  return decode_png(std::get<PngHeader>(content_), reading_, rect, worker);
}

Decoded Source::decode_whole(Worker& worker) const {
  // A large image takes the decoder's buffer with it, since a copy would double the peak.
  const bool large = shape().bytes() >= (16 << 20);
  if (large) worker.decoded = Buffer();
  const Image image = region({0, 0, shape().height, shape().width}, 1, worker);
  if (!large || !worker.decoded.holds(image.data) || image.stride != image.row_bytes()) {
    return Decoded::copy_of(image, orientation(), lossy());
  }
  return {image, orientation(), lossy(), std::make_shared<Buffer>(std::move(worker.decoded))};
}

}  // namespace pixfeed
