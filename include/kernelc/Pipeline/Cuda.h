// The way from a CUDA kernel to its verdict. Free of MLIR's headers.
#pragma once

#include "kernelc/Import/Cuda.h"

namespace kernelc::cuda {

enum class Result : std::uint8_t { Proved, Refused, NoLaunch };

/// Reports each finding and each doubt as an error, and each assumption as a remark. What stands on
/// a line that `isIgnored` accepts is left out of the proof. Uses up `program`.
Result checkKernel(Program &program, const Kernel &kernel, const Launch &launch,
                   const Preconditions &given, SourceContext &sources,
                   llvm::function_ref<bool(const Frame &)> isIgnored);

} // namespace kernelc::cuda
