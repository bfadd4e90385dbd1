// From MLIR's LLVM dialect to `simt`, `arith` and `cf`.
#pragma once

#include "Importer.h"
#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::import {

/// Replaces `entry`, as `finishEntry` left it, by a `simt.kernel`.
mlir::LogicalResult raiseKernel(mlir::LLVM::LLVMFuncOp entry, const KernelInfo &info,
                                const ObjectTable &objects, const Importer &importer);

/// Replaces `op` by its equal in `arith` or `cf`, if there is one.
void raiseArithmetic(mlir::RewriterBase &rewriter, mlir::Operation *op);

} // namespace kernelc::import
