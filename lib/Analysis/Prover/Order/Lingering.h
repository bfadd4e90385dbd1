// Two kinds of access outlast the barrier that follows them: an asynchronous copy until it is
// waited for, and the last accesses of a thread that exits instead. Invariant: such an access has a
// phase for each barrier that can be passed while it is still unordered.
#pragma once

#include "Order/Order.h"

namespace kernelc::prover {

bool isDeferred(const Access &access);

/// The barriers that the thread passes between starting a copy and waiting for it.
Phases findPhasesOfCopy(Inquiry &inquiry, const Access &copy, Reach reach);

/// The barriers that other threads pass without this one, if it passes no more after `access`.
Phases findPhasesAfterExit(Inquiry &inquiry, const Access &access, Reach reach,
                           ArrayRef<const Fork *> exits);

/// A thread's own accesses are in order, but for those that come while one of its copies is under
/// way.
std::unique_ptr<OrderRule> createProgramOrder(Terms &terms);

} // namespace kernelc::prover
