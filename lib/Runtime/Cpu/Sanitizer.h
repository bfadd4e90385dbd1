// Finds races, and reads of unwritten shared memory, in a kernel built with --sanitize.
#pragma once

#include "../Backend.h"

namespace kc::detail {

/// Runs the blocks one after another on the calling thread. Throws the first finding.
void run_sanitized(const KernelCall &call);

} // namespace kc::detail
