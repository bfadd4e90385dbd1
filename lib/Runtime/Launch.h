// Launches for the runtime's own clients.
#pragma once

#include <kc/abi.h>
#include <kc/host/shape.h>

namespace kc::detail {

struct StreamState;

/// Launches `kernel` on slices of another library's memory, which have no handles. The caller
/// vouches that they lie in memory of the stream's device, and orders their uses. All else is
/// checked.
void launch_on_foreign_memory(StreamState &stream, const AnyShape &shape, const abi::Kernel &kernel,
                              const void *arguments);

} // namespace kc::detail
