// In many CUDA kernels each block fences and then counts itself, and the one that comes last goes
// on to use what the others have left. Invariant: each block of a group raises the group's counter
// by 1 at most once. So if that starts at 0, the block that draws one less than their number has
// come after all the others.
#pragma once

#include "Order/Order.h"

namespace kernelc::prover {

/// Adds a rule for each such counter.
void addLastBlockRules(Inquiry &inquiry, OrderRules &rules);

} // namespace kernelc::prover
