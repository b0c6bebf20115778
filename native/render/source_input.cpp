#include "render/source_input.h"

namespace pixfeed {
namespace {

int shrunk(int size, int reduction) { return (size + reduction - 1) / reduction; }

}  // namespace

SourceInput::SourceInput(const Source& source, int orientation, Worker& worker)
    : Input(Image(source.shape(), nullptr)), source_(&source), orientation_(orientation), worker_(&worker) {
  require(orientation >= 1 && orientation <= 8, "no such orientation");
  if (Turn(orientation).transposes) std::swap(image_.height, image_.width);
}

std::array<double, 2> SourceInput::lead(int reduction) const {
  const Turn turn(orientation_);
  const auto spare = [&](int size) { return shrunk(size, reduction) - double(size) / reduction; };
  return {(turn.transposes ? turn.reverses_columns : turn.reverses_rows) ? spare(image_.height) : 0,
          (turn.transposes ? turn.reverses_rows : turn.reverses_columns) ? spare(image_.width) : 0};
}

Image SourceInput::region(const Rect& rect, int reduction) const {
  const Shape stored = source_->shape();
  const Rect part =
      stored_region(rect, orientation_, shrunk(stored.height, reduction), shrunk(stored.width, reduction));
  worker_->spent(kTransforming);
  const Image pixels = source_->region(part, reduction, *worker_);
  worker_->spent(kDecoding);
  return turn_upright(pixels, orientation_, worker_->turned);
}

}  // namespace pixfeed
