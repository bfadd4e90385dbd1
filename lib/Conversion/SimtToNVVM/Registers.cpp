// Left alone, ptxas gives up overlap within a thread to fit the most threads on a multiprocessor.
// That suits threads that end soon or often wait for each other. A thread that works alone for long
// does better with the registers, which asking for one block a multiprocessor frees.

#include "GPULowering.h"

#include "kc/abi.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc {

/// With larger blocks, a few more registers could halve the threads that fit.
static constexpr int64_t mostThreads = 256;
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
  bool hasBarrier = false;
  op->walk([&](Operation *inner) { hasBarrier |= simt::spansWarps(inner); });
  return !hasBarrier || countOps(op) == longStretchOps;
}

void freeRegisters(simt::KernelOp kernel) {
  const int64_t threads = kernel.getBlockThreads().value_or(
      kernel.getMaxThreads().value_or(kc::abi::max_block_threads));
  if (threads > mostThreads || kernel.getMinBlocks() || kernel.getTile())
    return;
  kernel.walk([&](Operation *op) {
    if (worksAloneForLong(op))
      kernel.setMinBlocks(1);
  });
}

} // namespace kernelc
