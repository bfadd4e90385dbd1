#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_GROUPLOADSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

/// Loads that directly follow each other share a branch for their tails, and ptxas moves no later
/// load across that. So in `cast(load(a)) + cast(load(b))` the second would start only once the
/// first had arrived.
static void groupLoads(simt::KernelOp kernel) {
  constexpr int64_t mostBytesPerThread = 128;
  const int64_t mostBytes = mostBytesPerThread * kernel.getBlockThreads().value_or(0);
  if (contains<MmaOp>(kernel))
    return;
  auto canPass = [](Operation *op) {
    return isa<MapOp, StoreOp, GatherOp, ScatterOp>(op) || canSpeculate(op) || readsFixedParam(op);
  };
  kernel.walk([&](Block *block) {
    Operation *first = nullptr, *last = nullptr;
    bool passesStore = false;
    int64_t bytes = 0;
    for (Operation &op : llvm::make_early_inc_range(*block)) {
      auto load = dyn_cast<LoadOp>(op);
      if (!load || load.getBuffer().getType().getMemory() == simt::Memory::tile) {
        last = canPass(&op) ? last : nullptr;
        passesStore |= isa<StoreOp>(op);
        continue;
      }
      // Only vectors pack narrow elements into registers.
      const int64_t least = load.getBuffer().getDefiningOp<simt::SliceOp>().getAligned() ? 1 : 4;
      const int64_t own =
          load.getType().getSize() * std::max<int64_t>(load.getType().getElementBytes(), least);
      FailureOr<SmallVector<Operation *>> needed = failure();
      if (last && bytes + own <= mostBytes &&
          (!passesStore || load.getBuffer().getType().isReadOnly()))
        needed = getOpsToHoist(op.getOperands(), first);
      if (succeeded(needed)) {
        for (Operation *scalar : *needed)
          scalar->moveBefore(first);
        op.moveAfter(last);
      }
      bytes = succeeded(needed) ? bytes + own : own;
      passesStore &= succeeded(needed);
      first = succeeded(needed) ? first : &op;
      last = &op;
    }
  });
}

namespace {

struct GroupLoadsPass : impl::GroupLoadsPassBase<GroupLoadsPass> {
  void runOnOperation() override { llvm::for_each(getTileKernels(getOperation()), groupLoads); }
};

} // namespace
} // namespace kernelc::tile
