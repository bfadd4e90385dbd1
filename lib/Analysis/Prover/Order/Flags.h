// Release and acquire. Invariant: an atomic that finds another value than its cell began with has
// read some write of this launch. If each write that it may have read is a release that follows one
// access, then that access happens before whatever follows the acquire.
#pragma once

#include "Order/Order.h"

namespace kernelc::prover {

/// Adds a rule for each atomic that may acquire a flag.
void addFlagRules(Inquiry &inquiry, OrderRules &rules);

/// Whether `buffer` is zeros when the kernel starts, or in a CUDA file is taken to be.
bool startsAtZero(const Policy &policy, mlir::Value buffer);

} // namespace kernelc::prover
