// The way from a CUDA kernel to its verdict. Free of MLIR's headers.
#pragma once

#include "kernelc/Import/Cuda.h"

namespace kernelc::cuda {

/// Reports each finding and each doubt as an error, and each assumption as a remark. What stands on
/// a line that `isIgnored` accepts is left out of the proof. True if the prover succeeded. Uses up
/// `program`.
bool checkKernel(Program &program, const Kernel &kernel, const Launch &launch,
                 const Preconditions &given, SourceContext &sources,
                 llvm::function_ref<bool(const Frame &)> isIgnored);

} // namespace kernelc::cuda
