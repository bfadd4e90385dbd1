// The memory that a kernel needs, and how its threads depend on each other.
#pragma once

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Simt.h"

namespace kernelc {

/// How a warp's partial sums lie in a record of the workspace, behind its flag.
struct RecordLayout {
  /// Some sums of one type, for which each lane has 16 bytes from `offset` on.
  struct Run {
    int64_t first, count, offset;
  };

  RecordLayout() = default;
  explicit RecordLayout(mlir::TypeRange sums);

  llvm::SmallVector<Run> runs;
  /// 0 if the kernel has no workspace.
  int64_t bytes = 0;
};

struct KernelResources {
  explicit KernelResources(simt::KernelOp kernel);

  /// A block gets more than this only if the launch asks for it.
  static constexpr int64_t maxStaticSharedBytes = int64_t{48} * 1024;
  bool needsDynamicShared() const { return takesShared || sharedBytes > maxStaticSharedBytes; }

  /// Where each `simt.shared` starts in the block's shared memory.
  llvm::DenseMap<mlir::Operation *, int64_t> sharedOffsets;
  int64_t sharedBytes = 0;
  /// Whether the launch adds to `sharedBytes`.
  bool takesShared = false;
  int64_t localBytes = 0;
  bool hasBlockCollectives = false;
  bool hasWarpCollectives = false;
  bool hasGridBarriers = false;
  /// Whether it has a `simt.work_dim`.
  bool takesGrid = false;
  /// As in `kc::abi::Entry`.
  llvm::SmallVector<uint64_t, 4> waitPoints;
  /// Null if it has none.
  simt::PrecomputeOp precomputation;
  RecordLayout record;
  /// What a target must have to run it.
  simt::Capability capabilities = simt::Capability::none;
  /// The oldest GPU that can run the kernel's inline PTX; 0 if it has none.
  unsigned ptxArchitecture = 0;

  llvm::SmallVector<kc::abi::TensorMap, 4> tensorMaps;
  /// The index in `tensorMaps` for each `simt.tensor_load` and `simt.tensor_store`. The map of a
  /// load's cut box is the next.
  llvm::DenseMap<mlir::Operation *, unsigned> tensorMapNumbers;
};

/// The atomics that decide whether a loop goes on, and so may be waiting for another thread.
llvm::SmallVector<mlir::Operation *> findPolls(simt::KernelOp kernel);

} // namespace kernelc
