#pragma once

#include "llvm/ADT/ArrayRef.h"

namespace kernelc::cuda {

/// Checks CUDA files, and gives the exit status.
int runCommand(llvm::ArrayRef<const char *> arguments);

} // namespace kernelc::cuda
