// Left alone, ptxas gives up overlap within a thread to fit the most threads on a multiprocessor.
// That suits threads that end soon or often wait for each other. A thread that works alone for long
// does better with the registers, which asking for one block a multiprocessor frees.

#include "GPULowering.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Resources.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc {

/// With larger blocks, a few more registers could halve the threads that fit.
static constexpr int64_t mostThreads = 256;
/// What a multiprocessor of every target holds.
static constexpr int64_t mostBlocks = 16;
/// About what hides one round trip to memory.
static constexpr uint64_t longStretchOps = 1000;

static bool hasRunTimeBound(Operation *loop) {
  if (auto counted = dyn_cast<scf::ForOp>(loop))
    return !matchPattern(counted.getUpperBound(), m_Constant());
  auto test =
      cast<scf::WhileOp>(loop).getConditionOp().getCondition().getDefiningOp<arith::CmpIOp>();
  return test && !matchPattern(test.getRhs(), m_Constant());
}

/// The ops of one iteration, up to `longStretchOps`.
static uint64_t countOps(Operation *parent) {
  uint64_t ops = 0;
  for (Region &region : parent->getRegions()) {
    for (Operation &op : region.getOps()) {
      auto loop = dyn_cast<scf::ForOp>(op);
      const std::optional<APInt> trips = loop ? loop.getStaticTripCount() : std::nullopt;
      ops += 1 + countOps(&op) * (trips ? trips->getLimitedValue(longStretchOps) : 1);
    }
  }
  return std::min(ops, longStretchOps);
}

static bool worksAloneForLong(Operation *op) {
  if (!isa<scf::ForOp, scf::WhileOp>(op) || !hasRunTimeBound(op))
    return false;
  bool hasBarrier = false, hasProducts = false;
  op->walk([&](Operation *inner) {
    hasBarrier |= simt::spansWarps(inner);
    hasProducts |= isa<simt::MmaOp, simt::DoubleMmaOp>(inner);
  });
  // The tensor cores stay busy across a barrier only if another block is resident.
  return !hasBarrier || (!hasProducts && countOps(op) == longStretchOps);
}

static bool hasFasterForm(simt::KernelOp kernel) {
  auto previous = dyn_cast_or_null<simt::KernelOp>(kernel->getPrevNode());
  return previous && previous.getFormOf() == kernel.getSymName();
}

void freeRegisters(simt::KernelOp kernel) {
  const int64_t threads = kernel.getBlockThreads().value_or(
      kernel.getMaxThreads().value_or(kc::abi::max_block_threads));
  if (kernel.getMinBlocks() || kernel.getTile())
    return;
  // A grid with a barrier must be resident in every form, so the slow one must not set the limit.
  if (KernelResources(kernel).hasGridBarriers) {
    if (hasFasterForm(kernel))
      kernel.setMinBlocks(std::min(kc::abi::max_block_threads / threads, mostBlocks));
    return;
  }
  if (threads > mostThreads)
    return;
  kernel.walk([&](Operation *op) {
    if (worksAloneForLong(op))
      kernel.setMinBlocks(1);
  });
}

} // namespace kernelc
