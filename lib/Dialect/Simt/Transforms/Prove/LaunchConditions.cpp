// The conditions that a proof leaves to the launch.

#include "Prove.h"
#include "TermEmitter.h"

using namespace mlir;
using namespace kernelc::prover;

namespace kernelc::simt {

static KernelOp getOrCreateLaunchCheck(KernelOp kernel) {
  if (auto next = dyn_cast_or_null<KernelOp>(kernel->getNextNode());
      next && next.getLaunchCheck() == kernel.getSymName())
    return next;
  OpBuilder builder(kernel->getContext());
  builder.setInsertionPointAfter(kernel);
  auto check = cast<KernelOp>(builder.cloneWithoutRegions(*kernel));
  check.setSymName((kernel.getSymName() + "$check").str());
  check.setLaunchCheck(kernel.getSymName());
  builder.createBlock(&check.getBody());
  ReturnOp::create(builder, kernel.getLoc());
  return check;
}

void addLaunchConditions(KernelOp kernel, const Proof &proof) {
  if (proof.requirements.empty() && proof.launchConditions.empty())
    return;
  ImplicitLocOpBuilder builder(kernel.getLoc(),
                               getOrCreateLaunchCheck(kernel).getBody().front().getTerminator());
  TermEmitter emitter(builder);
  for (const LaunchCondition &condition : proof.requirements)
    CheckOp::create(builder, condition.op->getLoc(), emitter.emit(condition.holds), Fault::require,
                    cast<RequireOp>(condition.op).getTextAttr(), ValueRange());
  for (const LaunchCondition &condition : proof.launchConditions) {
    const Value holds = emitter.emit(condition.holds);
    const SmallVector<Value> report =
        llvm::map_to_vector(condition.report, [&](Term term) { return emitter.emitClamped(term); });
    auto original = dyn_cast<CheckOp>(condition.op);
    CheckOp::create(builder, condition.op->getLoc(), holds,
                    original ? original.getFault() : Fault::overflow,
                    original ? original.getWhatAttr() : describeOverflow(condition.op), report);
  }
}

} // namespace kernelc::simt
