// What a kernel that starts early can do before its wait.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::simt {

/// Brings the boxes that the form's first iterations will load into the L2 cache, ahead of `wait`.
/// That is right whatever the earlier launches still write, since their writes go through that
/// cache.
void prefetchFirstBoxes(KernelOp form, AwaitEarlierOp wait);

} // namespace kernelc::simt
