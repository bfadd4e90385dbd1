// No rule follows an order that is made of flags and fences in general. But a race is certain where
// the text of the kernel leaves no room for one.
#pragma once

#include "Order/Order.h"

namespace kernelc::prover {

/// A condition without which neither access can be released to a thread that acquires it before the
/// other.
Term mayHandOver(Inquiry &inquiry, Distance distance, Occurrence first, Occurrence second);

} // namespace kernelc::prover
