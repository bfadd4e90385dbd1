#include "Prefetch.h"

#include "kernelc/Analysis/Dependence.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace kernelc::simt {

/// With wide products, the prefetches would only hold up the first loads of a kernel that starts
/// when the GPU is idle. With narrow ones, memory is what such a kernel waits for anyway.
static bool waitsForMemory(KernelOp form) {
  constexpr unsigned mostSums = 16;
  return !form.walk([](Operation *op) {
                return WalkResult(
                    failure(isa<DoubleMmaOp>(op) ||
                            (isa<WarpgroupMmaOp>(op) && op->getNumResults() > mostSums)));
              })
              .wasInterrupted();
}

/// Whether the place of `load`, and whether it runs, are known without reading any slice. The
/// prefetches pass no check, so in a form that has one they cannot divide by what might be zero.
static bool isPredictable(TensorLoadOp load, bool hasChecks) {
  DependenceClosure needs;
  needs.add(load->getParentOp());
  for (const Value coordinate : load.getStart())
    needs.add(coordinate);
  return load->getParentOfType<scf::ForOp>() && llvm::all_of(needs.getOps(), [&](Operation *op) {
           return isa<scf::ForOp, scf::IfOp, scf::YieldOp, BufferOpInterface, ElectOp, ShuffleOp>(op) ||
                  canSpeculate(op) || readsFixedParam(op) || (!hasChecks && isMemoryEffectFree(op));
         });
}

static int64_t countBytes(TensorPrefetchOp prefetch) {
  return llvm::product_of(prefetch.getBox(), prefetch.getSlice().getType().getElementBytes());
}

static void limitIterations(scf::ForOp loop, int64_t most) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  const Value upper = loop.getUpperBound();
  const Value early = arith::AddIOp::create(
      builder, loop.getLowerBound(),
      arith::MulIOp::create(builder, loop.getStep(),
                            arith::ConstantIntOp::create(builder, upper.getType(), most)));
  loop.setUpperBound(loop.getUnsignedCmp() ? Value(arith::MinUIOp::create(builder, upper, early))
                                           : Value(arith::MinSIOp::create(builder, upper, early)));
}

void prefetchFirstBoxes(KernelOp form, AwaitEarlierOp wait) {
  const bool hasChecks = form.walk([](CheckOp) { return WalkResult::interrupt(); }).wasInterrupted();
  SmallVector<TensorLoadOp> loads;
  form.walk([&](TensorLoadOp load) {
    if (isPredictable(load, hasChecks))
      loads.push_back(load);
  });
  if (loads.empty() || !waitsForMemory(form))
    return;

  // A copy of all that follows the wait, of which only the prefetches and their needs stay.
  ImplicitLocOpBuilder builder(form.getLoc(), wait);
  auto ahead = scf::IfOp::create(builder, arith::ConstantIntOp::create(builder, 1, 1));
  builder.setInsertionPointToStart(ahead.thenBlock());
  IRMapping copies;
  for (Operation &op : llvm::make_range(std::next(wait->getIterator()),
                                        wait->getBlock()->getTerminator()->getIterator()))
    builder.clone(op, copies);
  DependenceClosure needs;

  DenseMap<Operation *, int64_t> bytesInLoops;
  for (const TensorLoadOp original : loads) {
    auto load = cast<TensorLoadOp>(copies.lookup(original.operator->()));
    builder.setInsertionPoint(load);
    auto prefetch =
        TensorPrefetchOp::create(builder, load.getSlice(), load.getStart(), load.getBox());
    needs.add(prefetch.getOperation());
    // A pair's halves are the alternative to the whole boxes.
    bytesInLoops[load->getParentOfType<scf::ForOp>()] +=
        load.getMulticast() ? 0 : countBytes(prefetch);
  }
  eraseAllBut(needs, ahead.getThenRegion());
  ahead.walk([](ub::PoisonOp poison) {
    if (poison.use_empty())
      poison.erase();
  });

  // Together, the multiprocessors then fill about half of the cache.
  const int64_t mostBytes = int64_t{192} * 1024 / form.getMinBlocks().value_or(1);
  ahead.walk([&](scf::ForOp loop) {
    const int64_t bytes = bytesInLoops.lookup(loop);
    limitIterations(loop, bytes > 0 ? std::max<int64_t>(mostBytes / bytes, 1) : 1);
  });
}

} // namespace kernelc::simt
