// What the text of a kernel says about its fences and atomics.
#pragma once

#include "Order/Order.h"

namespace kernelc::prover {

/// In the order of the text. Neither may hold the other. False if either is null.
bool isBefore(mlir::Operation *a, mlir::Operation *b);

/// The ops that a thread has certainly run when it gets to `op`, latest first.
SmallVector<mlir::Operation *> getDominators(mlir::Operation *op);

/// Whether `op` is a fence or an atomic that has this effect on threads at `distance`.
bool releases(mlir::Operation *op, Distance distance);
bool acquires(mlir::Operation *op, Distance distance);

/// Whether `op` is atomic for threads at `distance`.
bool isAtomic(mlir::Operation *op, Distance distance);

/// Whether `op` is atomic or volatile, and so can pass a flag to another thread.
bool isStrong(mlir::Operation *op);

} // namespace kernelc::prover
