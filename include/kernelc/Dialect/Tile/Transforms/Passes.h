// The passes over the `tile` dialect.
#pragma once

#include "kernelc/Dialect/Tile/IR/Tile.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace kernelc::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

/// The module's tile kernels, without their launch checks.
llvm::SmallVector<simt::KernelOp> getTileKernels(mlir::ModuleOp module);

/// Adds a shared array of bytes at the start of `kernel`.
mlir::Value createScratch(simt::KernelOp kernel, int64_t bytes);

} // namespace kernelc::tile
