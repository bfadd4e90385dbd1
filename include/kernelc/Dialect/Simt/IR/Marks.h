// The discardable attributes of `simt` ops.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace kernelc::simt {

/// On an access: the user answers for its races.
inline constexpr llvm::StringLiteral unsafeAttrName = "unsafe";
/// On a `simt.shared`: it holds the bytes of `simt.launch_shared`.
inline constexpr llvm::StringLiteral dynamicAttrName = "dynamic";
/// On integer arithmetic: its overflow flags are proved.
inline constexpr llvm::StringLiteral provedAttrName = "simt.proved";
/// On a loop: an `#llvm.loop_annotation` with the user's `#pragma unroll`.
inline constexpr llvm::StringLiteral loopHintAttrName = "loop_annotation";
/// On a kernel: it is a tile kernel, or was lowered from one.
inline constexpr llvm::StringLiteral tileAttrName = "tile";
/// On a kernel: the extents of its clusters of blocks.
inline constexpr llvm::StringLiteral clusterAttrName = "simt.cluster";
/// On a kernel: its CPU code reports to the sanitizer.
inline constexpr llvm::StringLiteral sanitizedAttrName = "simt.sanitized";

} // namespace kernelc::simt
