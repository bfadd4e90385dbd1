// Shared memory that ops need for a while.
#pragma once

#include "kernelc/Dialect/Tile/IR/Tile.h"

namespace kernelc::tile {

struct Interval {
  int64_t begin = 0, end = 0;

  bool overlaps(const Interval &other) const { return begin < other.end && other.begin < end; }
  bool contains(const Interval &other) const { return begin <= other.begin && other.end <= end; }
};

/// Numbers a kernel's ops in program order.
class Lifetimes {
public:
  explicit Lifetimes(simt::KernelOp kernel);

  /// From the first use of `op`'s result or of a view of it to the last, and through every loop
  /// that it enters or leaves. Unless it is a channel, `op` itself counts as a use.
  Interval get(mlir::Operation *op) const;
  Interval getSpan(mlir::Operation *op) const { return spans.lookup(op); }

private:
  llvm::DenseMap<mlir::Operation *, Interval> spans;
};

struct ScratchNeed {
  mlir::Operation *op;
  int64_t bytes;
  Interval life;
};

llvm::SmallVector<ScratchNeed> findScratchNeeds(simt::KernelOp form, const Lifetimes &lifetimes);

/// Gives each op its `tile.scratch`, from `begin` on, and returns the end. Ops whose lives do not
/// overlap share memory. Staged tiles start on multiples of `alignment`.
int64_t packScratch(llvm::MutableArrayRef<ScratchNeed> needs, const Lifetimes &lifetimes,
                    int64_t begin, int64_t alignment);

} // namespace kernelc::tile
