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

/// Those of them that are forms with TMA.
llvm::SmallVector<simt::KernelOp> getTMAForms(mlir::ModuleOp module);

/// The ops of a block, but for its buffers, its channels and its end.
llvm::SmallVector<mlir::Operation *> getWork(mlir::Block &block);
inline llvm::SmallVector<mlir::Operation *> getWork(simt::KernelOp kernel) {
  return getWork(kernel.getBody().front());
}

/// The map, reduction or scan whose body holds `op`, or null.
mlir::Operation *getEnclosingBody(mlir::Operation *op);

/// How many pieces a partitioned output has along an axis, as an i32.
mlir::Value countPieces(mlir::ImplicitLocOpBuilder &builder, mlir::Value output, unsigned axis);

/// The number of this warp's first thread, in a way that shows ptxas that all lanes agree on it.
mlir::Value getFirstOfWarp(mlir::ImplicitLocOpBuilder &builder);

/// An integer of type `element` as an i64.
mlir::Value widenIndex(mlir::ImplicitLocOpBuilder &builder, mlir::Value integer, Element element);

/// Whether `op` is or holds an op of one of these kinds.
template <typename... Ops> bool contains(mlir::Operation *op) {
  return op
      ->walk([](mlir::Operation *inner) {
        return llvm::isa<Ops...>(inner) ? mlir::WalkResult::interrupt()
                                        : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

} // namespace kernelc::tile
