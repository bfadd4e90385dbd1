// An mbarrier orders something only from its `init` until it is invalidated or overwritten.
#pragma once

#include "Mbarriers.h"

namespace kernelc::cuda {

/// Gives up, and returns false, if an `init` may follow a use among `calls`, or a use an `inval`.
bool isSetUpFirst(Subject &subject, llvm::ArrayRef<MbarrierCall> calls);

/// Requires that some thread is sure to set up the mbarrier at each of `offsets` in the variable of
/// `use`, and that no store overwrites it ahead of a use.
void checkLifetimes(Subject &subject, llvm::ArrayRef<MbarrierCall> calls, const MbarrierCall &use,
                    llvm::ArrayRef<int64_t> offsets);

} // namespace kernelc::cuda
