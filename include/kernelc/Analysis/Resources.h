// The memory that a kernel needs, and how its threads depend on each other.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc {

struct KernelResources {
  explicit KernelResources(simt::KernelOp kernel);

  /// A block gets more than this only if the launch asks for it.
  static constexpr int64_t maxStaticSharedBytes = int64_t{48} * 1024;
  bool needsDynamicShared() const { return sharedBytes > maxStaticSharedBytes; }

  /// Where each `simt.shared` starts in the block's shared memory.
  llvm::DenseMap<mlir::Operation *, int64_t> sharedOffsets;
  int64_t sharedBytes = 0;
  int64_t localBytes = 0;
  bool hasBlockCollectives = false;
  bool hasWarpCollectives = false;
};

} // namespace kernelc
