// The passes over the `simt` dialect.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Pass/Pass.h"

namespace kernelc::simt {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// Canonicalises and removes common subexpressions, with `extra` patterns, until nothing changes.
void cleanUp(mlir::Operation *op,
             llvm::function_ref<void(mlir::RewritePatternSet &)> extra = nullptr);

/// Adds the patterns that give loops their plainest form.
void populateLoopPatterns(mlir::RewritePatternSet &patterns);

/// Moves each `simt.unroll_hint` onto its loop.
void attachLoopHints(KernelOp kernel);
/// How often the user wants a loop unrolled; 0 means in full.
std::optional<uint32_t> getUnrollHint(mlir::Operation *loop);
void setUnrollHint(mlir::Operation *loop, uint32_t count);
void dropUnrollHint(mlir::Operation *loop);

/// Makes the arithmetic of a launch check exact: signed operations get as many bits as they need,
/// and any other overflow fails a check that reports `what`.
void makeArithmeticExact(KernelOp check,
                         llvm::function_ref<mlir::StringAttr(mlir::Operation *)> what);

} // namespace kernelc::simt
