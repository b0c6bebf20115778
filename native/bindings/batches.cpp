#include "bindings/bindings.h"

namespace pixfeed {

void bind_batches(nb::module_&) {}

}  // namespace pixfeed
