// Effects on masks of ids. Masks are long runs of one id, so these work run by run.
#include <cstring>
#include <unordered_map>

#include "render/effect.h"
#include "render/labels.h"

namespace pixfeed {
namespace {

// Calls visit(y, x, length, id) for each run.
template <class Visit>
void for_each_run(const Image& mask, Visit visit) {
  const size_t count = mask.row_elements();
  require(mask.type != Type::F32, "not a type of labels");
  with_type(mask.type, [&](auto zero) {
    constexpr size_t kStride = 8 / sizeof zero;
    for (int y = 0; y < mask.height; ++y) {
      const auto* row = mask.row<decltype(zero)>(y);
      for (size_t x = 0, end; x < count; x = end) {
        end = x + 1;
        while (end + kStride <= count && !std::memcmp(row + end - 1, row + end, 8)) end += kStride;
        while (end < count && row[end] == row[x]) ++end;
        visit(y, x, end - x, row[x]);
      }
    }
  });
}

// Constants: ids in rising order, and then what each becomes.
Image replace_ids(const EffectCall& call) {
  const size_t known = call.constants.size() / 2;
  const double *olds = call.constants.data(), *news = olds + known;
  Buffer wide;
  const Image input = widened_for(call.input, news, known, wide);
  const Image result = call.buffer.image(input);
  for_each_run(input, [&](int y, size_t x, size_t length, auto id) {
    const double* found = std::lower_bound(olds, news, double(id));
    if (found != news && *found == id) id = decltype(id)(found[known]);
    std::fill_n(result.row<decltype(id)>(y) + x, length, id);
  });
  return result;
}

bool is_mixed(const Image& mask, double greatest_share, int32_t ignored) {
  int64_t small[256] = {}, total = 0, most = 0;
  std::unordered_map<int32_t, int64_t> large;
  for_each_run(mask, [&](int, size_t, size_t length, auto value) {
    const int32_t id = int32_t(value);
    if (id == ignored) return;
    total += length;
    most = std::max(most, (uint32_t(id) < 256 ? small[id] : large[id]) += length);
  });
  return most < total && double(most) / double(total) < greatest_share;
}

// As TRIES in transforms/window.py.
constexpr int kTries = 10;

// Gives one pixel: the number of the first window in which no id reaches the share, or kTries.
// Arguments: the windows' height and width, the share, an id that does not count, and each window's top and left.
Image first_mixed_window(const EffectCall& call) {
  const int32_t ignored = call.whole(3, INT32_MIN, INT32_MAX);
  const auto window = [&](int i) {
    return call.input.crop({call.whole(4 + 2 * i), call.whole(5 + 2 * i), call.whole(0), call.whole(1)});
  };
  int found = 0;
  while (found < kTries && !is_mixed(window(found), call.arguments[2], ignored)) ++found;
  const Image result = call.buffer.image({1, 1, 1, Type::U8});
  *result.data = uint8_t(found);
  return result;
}

const EffectKind kKinds[] = {{"replace_ids", 0, replace_ids},
                             {"first_mixed_window", 4 + 2 * kTries, first_mixed_window}};

}  // namespace
}  // namespace pixfeed
