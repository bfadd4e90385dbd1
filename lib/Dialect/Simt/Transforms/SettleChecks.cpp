#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_SETTLECHECKSPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// The values that depend only on the launch's shape and arguments.
static DenseSet<Value> findLaunchValues(KernelOp kernel) {
  DenseSet<Value> known;
  auto areKnown = [&](ValueRange values) {
    return llvm::all_of(values, [&](Value value) { return known.contains(value); });
  };
  kernel.walk([&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    auto branch = dyn_cast<scf::IfOp>(op);
    bool holds = areKnown(op->getOperands());
    if (load)
      holds &= load.getBuffer().getType().getMemory() == Memory::param;
    else if (branch && branch.getNumResults() > 0)
      holds &=
          areKnown(branch.thenYield().getResults()) && areKnown(branch.elseYield().getResults());
    else
      holds &= op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
               !isa<ThreadIdOp, BlockIdOp, MathOp>(op) &&
               llvm::none_of(op->getOperandTypes(), llvm::IsaPred<FloatType>);
    if (holds)
      known.insert_range(op->getResults());
  });
  return known;
}

namespace {

struct SettleChecksPass : impl::SettleChecksPassBase<SettleChecksPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    const DenseSet<Value> known = findLaunchValues(kernel);
    kernel.walk([&](CheckOp check) {
      // The bounds of an array are tested against the launch, and the use of an mbarrier or a
      // pipeline is proved. Neither is assumed.
      if (check.getFault() == Fault::pointer || check.getFault() == Fault::divergence)
        return;
      // A launch that fails an assertion stops there, but one that breaks an assumption is a fault.
      if (check.getFault() == Fault::claim && matchPattern(check.getCondition(), m_Zero()))
        return;
      bool isPrecondition = known.contains(check.getCondition());
      if (!isPrecondition && check.getFault() != Fault::trap && check.getFault() != Fault::claim)
        return check.erase();
      for (Operation *op = check->getParentOp(); op != kernel; op = op->getParentOp())
        isPrecondition &= isa<scf::IfOp>(op) && known.contains(op->getOperand(0));
      if (!isPrecondition)
        return;
      OpBuilder builder(check);
      RequireOp::create(builder, check.getLoc(), check.getCondition(), check.getWhat());
      check.erase();
    });
  }
};

} // namespace
} // namespace kernelc::simt
