// Asynchronous copies of neighbouring bytes. Each spoils its target at once and lands only when it
// is waited for, so that a missing or early wait gives wrong results.
#pragma once

#include "Block.h"

namespace kc::detail {

void start_copy(BlockRunner::Thread &thread, const RunCopy &copy);

/// `thread` is the one that waits.
void land_copy(BlockRunner::Thread &thread, const RunCopy &copy);

} // namespace kc::detail
