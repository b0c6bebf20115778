#include <algorithm>
#include <cstring>
#include <optional>
#include <string>

#include "codecs/decode.h"
#include "codecs/png_rows.h"

namespace pixfeed {
namespace {

// Turns unfiltered bytes into the pixels that a Reading asks for.
class Expander {
 public:
  Expander(const PngHeader& header, const Reading& reading, int width)
      : header_(header),
        labels_(reading.labels),
        wanted_(shape_as_read(header, reading)),
        samples_(size_t(width) * 4 + kSlack),
        colors_(size_t(width) * 4 + kSlack) {}

  void expand(const uint8_t* row, int left, int width, uint8_t* to) {
    Shape shape{1, width, header_.samples, header_.stored.type};
    const uint8_t* pixels = unpack(row, left, width);
    if (labels_) {
      with_type(shape.type, [&](auto zero) { copy_ids<decltype(zero)>(pixels, width, to); });
      return;
    }
    if (header_.indexed) {
      auto* colors = reinterpret_cast<uint8_t*>(colors_.data());
      for (int x = 0; x < width; ++x) std::memcpy(colors + 4 * x, header_.palette[pixels[x]].data(), 4);
      pixels = colors;
      shape.channels = 4;
    }
    convert_row(pixels, shape, to, wanted_, width);
    if (header_.keyed && wanted_.channels == 4) clear_keyed(pixels, width, to);
  }

  // Refuses a mask whose ids are not its grey values. Call this after all its rows.
  void check_ids() const {
    if (labels_ && alpha_varies_ && !color_varies_) {
      throw Error("has one colour throughout, and its shapes in its last channel", "mask-channel",
                  "Take that with Decode(mask_channel=" + std::to_string(header_.samples - 1) + ")");
    }
    if (!color_) return;
    const auto& [red, green, blue] = *color_;
    throw Error("holds colours, such as (" + std::to_string(red) + ", " + std::to_string(green) + ", " +
                    std::to_string(blue) + "), not class ids",
                "color-mask",
                "Put MaskColors({(r, g, b): id, ...}) first among the steps or, if one channel holds the ids, pass "
                "Decode(mask_channel=...)");
  }

 private:
  int stretch() const { return header_.bits >= 8 || header_.indexed || labels_ ? 1 : 255 / ((1 << header_.bits) - 1); }

  // Gives one native-endian value for each sample.
  const uint8_t* unpack(const uint8_t* row, int left, int width) {
    const int bits = header_.bits;
    const size_t first = size_t(left) * header_.samples, count = size_t(width) * header_.samples;
    if (bits == 8) return row + first;
    auto* bytes = reinterpret_cast<uint8_t*>(samples_.data());
    if (bits == 16) {
      for (size_t i = 0; i < count; ++i) samples_[i] = big_endian16(row + 2 * (first + i));
    } else {
      const int factor = stretch(), highest = (1 << bits) - 1;
      for (size_t i = 0, bit = first * bits; i < count; ++i, bit += bits) {
        bytes[i] = (row[bit / 8] >> (8 - bits - bit % 8) & highest) * factor;
      }
    }
    return bytes;
  }

  template <class T>
  void copy_ids(const uint8_t* pixels, int width, uint8_t* to) {
    const int samples = header_.samples;
    if (samples == wanted_.channels) return void(std::memcpy(to, pixels, size_t(width) * samples * sizeof(T)));
    const T* from = reinterpret_cast<const T*>(pixels);
    if (first_.empty()) first_.assign(from, from + samples);
    for (int x = 0; x < width; ++x, from += samples) {
      if (samples >= 3 && (from[0] != from[1] || from[0] != from[2]) && !color_)
        color_ = {int(from[0]), int(from[1]), int(from[2])};
      if (samples % 2 == 0 && !color_varies_) {
        color_varies_ = !std::equal(from, from + samples - 1, first_.begin(), [](T a, int b) { return int(a) == b; });
        alpha_varies_ |= int(from[samples - 1]) != first_.back();
      }
      reinterpret_cast<T*>(to)[x] = from[0];
    }
  }

  void clear_keyed(const uint8_t* pixels, int width, uint8_t* to) const {
    const size_t size = size_of(wanted_.type);
    const int factor = stretch();
    for (int x = 0; x < width; ++x) {
      bool transparent = true;
      for (int c = 0; c < header_.samples; ++c) {
        const size_t i = size_t(x) * header_.samples + c;
        transparent &= (header_.bits == 16 ? samples_[i] : pixels[i]) == header_.key[c] * factor;
      }
      if (transparent) std::memset(to + (size_t(x) * 4 + 3) * size, 0, size);
    }
  }

  const PngHeader& header_;
  const bool labels_;
  const Shape wanted_;
  std::vector<uint16_t> samples_, colors_;
  // What a mask of several samples has shown so far: its first pixel, and the first that is not grey.
  std::vector<int> first_;
  std::optional<std::array<int, 3>> color_;
  bool color_varies_ = false, alpha_varies_ = false;
};

void read_interlaced(Inflater& inflater, const PngHeader& header, Expander& expander, const Image& image,
                     Worker& worker) {
  struct Pass {
    int top, left, down, across;
  };
  constexpr Pass kPasses[] = {{0, 0, 8, 8}, {0, 4, 8, 8}, {4, 0, 8, 4}, {0, 2, 4, 4},
                              {2, 0, 4, 2}, {0, 1, 2, 2}, {1, 0, 2, 1}};
  const size_t size = image.pixel_bytes();
  const Block pixels(image.row_bytes());
  for (const Pass& pass : kPasses) {
    const int rows = (image.height - pass.top + pass.down - 1) / pass.down;
    const int width = (image.width - pass.left + pass.across - 1) / pass.across;
    if (!rows || !width) continue;
    read_png_rows(inflater, header, rows, width, width, worker, [&](int y, const uint8_t* row) {
      expander.expand(row, 0, width, pixels.data());
      uint8_t* to = image.row(pass.top + y * pass.down) + pass.left * size;
      for (int x = 0; x < width; ++x) std::memcpy(to + x * size * pass.across, pixels.data() + x * size, size);
    });
  }
}

// Reads on to the stream's checksum. Some encoders leave a little extra data, which viewers ignore.
void finish(Inflater& inflater, Worker& worker) {
  constexpr size_t kTolerated = 64 << 10;
  if (inflater.read(worker.inflated.reserve(kTolerated), kTolerated) == kTolerated) {
    throw Error("is a damaged PNG: it holds far more data than its header's size needs");
  }
}

}  // namespace

Image decode_png(const PngHeader& header, const Reading& reading, Rect region, Worker& worker) {
  Shape shape = shape_as_read(header, reading);
  require(!region.empty() && region.inside(shape.height, shape.width), "bad PNG region");
  // A mask of several samples is checked everywhere, so that the outcome does not depend on the crop.
  const bool whole = header.interlaced || (reading.labels && shape.channels == 1 && header.samples > 1);
  const Rect part = whole ? Rect{0, 0, shape.height, shape.width} : region;
  const bool to_the_end = part.bottom() == shape.height;
  shape.height = part.height;
  shape.width = part.width;
  const Image image = worker.decoded.image(shape);
  Inflater inflater(header.chunks, to_the_end);
  Expander expander(header, reading, part.width);
  if (header.interlaced) {
    read_interlaced(inflater, header, expander, image, worker);
  } else {
    read_png_rows(inflater, header, part.bottom(), header.stored.width, part.right(), worker,
                  [&](int y, const uint8_t* row) {
                    if (y >= part.top) expander.expand(row, part.left, part.width, image.row(y - part.top));
                  });
  }
  if (to_the_end) finish(inflater, worker);
  expander.check_ids();
  return whole ? image.crop(region) : image;
}

}  // namespace pixfeed
