// The passes over the `tile` dialect.
#pragma once

#include "kernelc/Dialect/Tile/IR/Tile.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/Pass/Pass.h"

namespace kernelc::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

/// The module's tile kernels, without their launch checks.
llvm::SmallVector<simt::KernelOp> getTileKernels(mlir::ModuleOp module);

/// Those of them that are forms for Hopper.
llvm::SmallVector<simt::KernelOp> getHopperForms(mlir::ModuleOp module);

/// The ops of a kernel's body, but for its buffers and its end.
llvm::SmallVector<mlir::Operation *> getWork(simt::KernelOp kernel);

/// The map, reduction or scan whose body holds `op`, or null.
mlir::Operation *getEnclosingBody(mlir::Operation *op);

/// How many pieces a partitioned output has along an axis, as an i32.
mlir::Value countPieces(mlir::ImplicitLocOpBuilder &builder, mlir::Value output, unsigned axis);

/// The number of this warp's first thread, in a way that shows ptxas that all lanes agree on it.
mlir::Value getFirstOfWarp(mlir::ImplicitLocOpBuilder &builder);

/// Whether one thread could work out `op`'s operands, and whether it runs, from the inputs alone.
bool dependsOnScalarsAlone(mlir::Operation *op);

/// Adds a shared array of bytes at the start of `kernel`.
mlir::Value createScratch(simt::KernelOp kernel, int64_t bytes);

} // namespace kernelc::tile
