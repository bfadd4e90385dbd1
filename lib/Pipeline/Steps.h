// What the host computes for a kernel, as a table for the runtime.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "kernelc/Target/Descriptors.h"

namespace kernelc {

/// Fills in the entry's `steps` and `precomputed`.
void describeSteps(simt::PrecomputeOp precomputation, EntryInfo &entry);

} // namespace kernelc
