// What the verifiers of several files share.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::simt {

mlir::LogicalResult verifyShared(mlir::Operation *op, mlir::TypedValue<BufferType> buffer);
/// Shared memory of rank 1 and of single bytes, in which an index is an offset.
mlir::LogicalResult verifySharedBytes(mlir::Operation *op, mlir::TypedValue<BufferType> buffer);
mlir::LogicalResult verifyIndices(mlir::Operation *op, BufferType type, size_t count);
mlir::LogicalResult verifyMatrixCount(mlir::Operation *op, size_t count);
/// Whether the tensor cores can add a product of `a` and `b` to `sums`.
mlir::LogicalResult verifyFormats(mlir::Operation *op, MatrixFormat a, MatrixFormat b,
                                  mlir::TypeRange sums);

/// The row of 16 bytes whose address a lane gives to `ldmatrix` or `stmatrix`.
inline constexpr int64_t matrixRowBytes = 16;

} // namespace kernelc::simt
