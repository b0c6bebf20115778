#include "render/pass.h"

namespace pixfeed {
namespace {

int shrunk(int size, int reduction) { return (size + reduction - 1) / reduction; }

}  // namespace

Input::Input(const Source& source, int orientation, Worker& worker)
    : shape_(source.shape()), source_(&source), orientation_(orientation), worker_(&worker) {
  require(orientation >= 1 && orientation <= 8, "no such orientation");
  if (Turn(orientation).transposes) std::swap(shape_.height, shape_.width);
}

std::array<double, 2> Input::lead(int reduction) const {
  const Turn turn(orientation_);
  const auto spare = [&](int size) { return shrunk(size, reduction) - double(size) / reduction; };
  return {(turn.transposes ? turn.reverses_columns : turn.reverses_rows) ? spare(shape_.height) : 0,
          (turn.transposes ? turn.reverses_rows : turn.reverses_columns) ? spare(shape_.width) : 0};
}

Image Input::region(const Rect& rect, int reduction) const {
  if (!source_) return image_.crop(rect);
  const Shape stored = source_->shape();
  const Rect part =
      stored_region(rect, orientation_, shrunk(stored.height, reduction), shrunk(stored.width, reduction));
  worker_->spent(kTransforming);
  const Image pixels = source_->region(part, reduction, *worker_);
  worker_->spent(kDecoding);
  return turn_upright(pixels, orientation_, worker_->turned);
}

}  // namespace pixfeed
