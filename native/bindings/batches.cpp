#include "bindings/bindings.h"
#include "render/blend.h"

namespace pixfeed {
namespace {

// A row of the table that blend() takes.
struct MixRow {
  double partner, weight, top, left, height, width;
};

int whole(double value) {
  require(value >= 0 && value <= INT32_MAX, "a mix is out of range");
  return int(value);
}

}  // namespace

void bind_batches(nb::module_& module) {
  // `shape` is a sample's height, width and channels.
  module.def("blend", [](const Handle<Block>& source, const Handle<Block>& target, int type,
                         const std::array<int, 3>& shape, bool planar, const Array<double, 2>& table) {
    std::vector<Blend::Mix> mixes;
    for (const MixRow& row : rows_of<MixRow>(table)) {
      const Rect box{whole(row.top), whole(row.left), whole(row.height), whole(row.width)};
      mixes.push_back({size_t(whole(row.partner)), row.weight, box});
    }
    const Shape sample{shape[0], shape[1], shape[2], enum_of(type, Type::BF16)};
    return Handle<Job>{std::make_shared<Blend>(source.pointer, target.pointer, sample, planar, std::move(mixes))};
  });
}

}  // namespace pixfeed
