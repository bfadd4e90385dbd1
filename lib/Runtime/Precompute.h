// The arithmetic that the host does for a kernel.
#pragma once

#include "Backend.h"

namespace kc::detail {

using Precomputed = std::uint64_t[abi::max_precomputed];

/// Fills in the parameter that `abi::Entry::precomputed` describes.
void precompute(const KernelCall &call, Precomputed &values);

} // namespace kc::detail
