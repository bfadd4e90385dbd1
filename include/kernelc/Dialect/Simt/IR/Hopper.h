// What the ops of HopperOps.td share.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::simt {

inline constexpr int warpgroupThreads = 128;
/// The rows of a warpgroup's sum, and the most columns.
inline constexpr int warpgroupRows = 64, maxWarpgroupColumns = 256;
/// How much of the inner axis one instruction of the tensor cores takes.
inline constexpr int stepBytes = 32;
/// The unit of a `simt.matrix_address`.
inline constexpr int matrixAddressBytes = 16;
/// After this many bytes, the widest swizzle repeats.
inline constexpr int swizzlePeriod = 1024;
inline constexpr int maxBoxExtent = 256, maxBoxRowBytes = 128;

/// On a wait for products: the work before it is to overlap them, and so must stay before it.
inline constexpr llvm::StringLiteral pinnedAttrName = "simt.pinned";

/// How an operand of `simt.warpgroup_mma` lies in shared memory: in groups of eight swizzled rows.
struct MatrixLayout {
  int32_t rowBytes;
  /// If `transposed`, from a row to the one that continues it.
  int32_t leadingBytes;
  /// From a group of rows to the next.
  int32_t strideBytes;
  /// Rows run along the outer axis, and not along the inner one.
  bool transposed;

  static MatrixLayout decode(llvm::ArrayRef<int32_t> fields) {
    return {fields[0], fields[1], fields[2], fields[3] != 0};
  }
  mlir::DenseI32ArrayAttr encode(mlir::MLIRContext *context) const {
    return mlir::DenseI32ArrayAttr::get(context,
                                        {rowBytes, leadingBytes, strideBytes, transposed ? 1 : 0});
  }

  /// The hardware's descriptor of such a matrix, to which its `simt.matrix_address` is added.
  uint64_t getDescriptor() const;
};

} // namespace kernelc::simt
