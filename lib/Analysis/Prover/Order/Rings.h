// Rings of producers and consumers. Invariant: a consumer's wait for an item ends only once all
// producers have committed it and its copies have landed, and a producer acquires an item only once
// all consumers have released the one that had its stage before. <kc/device/copy.h> makes that
// true: it keeps each thread's counters, and checks the order of its calls.
#pragma once

#include "Order/Order.h"

namespace kernelc::prover {

/// That a thread which has made the progress `now` comes after the commits and copies of `item`.
Term isComplete(Terms &terms, Term item, const RingProgress &now, Move move);

void addRingRules(Inquiry &inquiry, OrderRules &rules);

} // namespace kernelc::prover
