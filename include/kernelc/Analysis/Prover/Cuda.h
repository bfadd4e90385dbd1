// The prover as kernels from CUDA files meet it. Nothing is checked when those run, so what a
// kernelc kernel would check is assumed instead.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::prover {

/// Emits an error for each race or divergence and for each doubt, a warning where threads store the
/// same value, and a remark for each further assumption.
mlir::LogicalResult proveCuda(simt::KernelOp kernel);

} // namespace kernelc::prover
