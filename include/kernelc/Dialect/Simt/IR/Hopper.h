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

} // namespace kernelc::simt
