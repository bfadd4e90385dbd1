// Spin locks. Invariant: a cell goes from 0 to another value only when a thread takes the lock, and
// back only when that same thread gives it up. So the sections between do not overlap, and fences
// at both their ends order the accesses inside.
#pragma once

#include "Order/Order.h"

namespace kernelc::prover {

/// Adds a rule for each buffer that the kernel writes only to take and give up locks.
void addLockRules(Inquiry &inquiry, OrderRules &rules);

} // namespace kernelc::prover
