#include "Accesses.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_UNROLLPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// MLIR's `loopUnrollFull` aborts if the trip count is a constant but the bounds are not.
static void unroll(scf::ForOp loop, uint64_t trips) {
  OpBuilder builder(loop);
  Value counter = loop.getLowerBound();
  SmallVector<Value> carried(loop.getInitArgs());
  for (uint64_t trip = 0; trip < trips; ++trip) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), counter);
    mapping.map(loop.getRegionIterArgs(), carried);
    for (Operation &op : loop.getBody()->without_terminator())
      builder.clone(op, mapping);
    carried = llvm::map_to_vector(loop.getYieldedValues(),
                                  [&](Value value) { return mapping.lookupOrDefault(value); });
    counter = builder.createOrFold<arith::AddIOp>(loop.getLoc(), counter, loop.getStep());
  }
  loop->replaceAllUsesWith(carried);
  loop.erase();
}

namespace {

struct UnrollPass : impl::UnrollPassBase<UnrollPass> {
  void runOnOperation() override {
    bool changed = false;
    getOperation().walk([&](scf::ForOp loop) {
      const std::optional<APInt> trips = loop.getStaticTripCount();
      const std::optional<uint32_t> hint = getUnrollHint(loop);
      if (!trips || trips->isZero() || trips->ugt(maxUnrolledTrips) ||
          (hint.value_or(0) != 0 && trips->ugt(*hint)))
        return;
      const Contents body(loop);
      if (body.accessesSlice && !body.isComplex &&
          body.ops * trips->getZExtValue() <= maxCopiedOps) {
        unroll(loop, trips->getZExtValue());
        changed = true;
      }
    });
    if (changed)
      cleanUp(getOperation());
  }
};

} // namespace
} // namespace kernelc::simt
