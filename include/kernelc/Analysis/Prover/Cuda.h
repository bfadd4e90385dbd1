// The prover as kernels from CUDA files meet it. Nothing is checked when those run, so what a
// kernelc kernel would check is assumed instead.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc::prover {

/// On a kernel that came from CUDA: the three extents of its block and the three of its grid, with
/// 0 for one that is not fixed. Its slices and shared arrays have rank 1.
inline constexpr llvm::StringLiteral cudaAttrName = "simt.cuda";
/// On such a buffer: the bytes of the user's element; 1 for an array or 0 for a variable; and the
/// extents of all axes but the first.
inline constexpr llvm::StringLiteral shapeAttrName = "simt.shape";
/// On a `simt.param`: for each field that has a name, `[offset, name]`.
inline constexpr llvm::StringLiteral fieldsAttrName = "simt.fields";
/// On a barrier: it waits for the whole grid.
inline constexpr llvm::StringLiteral gridAttrName = "simt.grid";
/// On a barrier: it waits for the run of so many threads that this one is in, which is some warps.
/// All such barriers of a kernel have the same number.
inline constexpr llvm::StringLiteral tileAttrName = "simt.tile";

/// The text of a `simt.unsafe_ptx` whose operand names the lanes that take part in the warp
/// collective after it.
inline constexpr llvm::StringLiteral lanesText = "// lanes";
/// The text of one that gives the lanes that happen to run together.
inline constexpr llvm::StringLiteral activeLanesText = "// active lanes";

/// Emits an error for each race or divergence and for each doubt, a warning where threads store the
/// same value, and a remark for each further assumption.
mlir::LogicalResult proveCuda(simt::KernelOp kernel);

} // namespace kernelc::prover
