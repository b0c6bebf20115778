// One level's table of kernels.
#include "simd/kernels.h"
#include "simd/lanes.h"

#define PIXFEED_QUOTE(text) #text
#define PIXFEED_NAME(level) PIXFEED_QUOTE(level)
#define PIXFEED_ENTRY(name, parameters) name,

namespace pixfeed::PIXFEED_LEVEL {

extern const Kernels table = {PIXFEED_NAME(PIXFEED_LEVEL), kWindow, 4 * kLanes, PIXFEED_KERNELS(PIXFEED_ENTRY)};

}  // namespace pixfeed::PIXFEED_LEVEL
