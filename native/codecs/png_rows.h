// Inflates and unfilters the rows of a PNG, no further down or right than they are needed.
#pragma once

#include <functional>

#include "codecs/inflate.h"
#include "core/pool.h"

namespace pixfeed {

// Reads `rows` rows of `width` pixels and passes each, valid as far as pixel `needed`, to `take`.
void read_png_rows(Inflater& inflater, const PngHeader& header, int rows, int width, int needed, Worker& worker,
                   const std::function<void(int y, const uint8_t* row)>& take);

}  // namespace pixfeed
