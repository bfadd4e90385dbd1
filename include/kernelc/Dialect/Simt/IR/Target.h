// What the GPUs can do, as the passes see it.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "kernelc/Support/Architecture.h"

namespace kernelc::simt {

/// The CPU device runs the code for this one.
inline constexpr Architecture hopper{90, true};

/// The one place that knows which architecture has what.
TargetAttr describeTarget(mlir::MLIRContext *context, Architecture architecture);

/// That of the module which `op` is, or is in.
TargetAttr getTarget(mlir::Operation *op);

/// What a target must have for `op` itself. Asynchronous copies and reductions need nothing:
/// without their instructions they become plain copies and shuffles.
Capability getNeededCapabilities(mlir::Operation *op);

} // namespace kernelc::simt
