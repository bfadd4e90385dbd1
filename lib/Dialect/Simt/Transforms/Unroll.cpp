#include "Accesses.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_UNROLLPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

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
      if (body.accessesSlice && !body.isComplex && body.ops * trips->getZExtValue() <= maxCopiedOps)
        changed |= succeeded(loopUnrollFull(loop));
    });
    if (changed)
      cleanUp(getOperation());
  }
};

} // namespace
} // namespace kernelc::simt
