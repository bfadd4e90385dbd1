#include "kernelc/Pipeline/Cuda.h"

#include "Context.h"
#include "kernelc/Analysis/Prover/Prover.h"
#include "kernelc/Dialect/Simt/IR/Locations.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace kernelc::cuda {

static void leaveOutIgnored(simt::KernelOp kernel, SourceContext &sources,
                            function_ref<bool(const Frame &)> isIgnored) {
  kernel.walk([&](simt::UnsafeOpInterface op) {
    if (auto access = dyn_cast<simt::AccessOpInterface>(*op);
        access && access.getBuffer().getType().isReadOnly())
      return;
    for (const Frame &frame : simt::getCallChain(op->getLoc())) {
      if (!isIgnored(frame))
        continue;
      op.setUnsafe(true);
      sources.report({.severity = Diagnostic::Severity::Remark,
                      .message = "what is ignored here is harmless",
                      .where = {{frame.file, frame.line, 0, ""}},
                      .notes = {},
                      .premise = Premise::Ignored});
    }
  });
}

/// Structuring would drop a read whose value is not used, and merge two that may race apart.
static LogicalResult structureKeepingReads(ModuleOp module, simt::KernelOp kernel) {
  kernel.walk([](simt::LoadOp load) {
    if (load.getBuffer().getType().isReadOnly())
      return;
    OpBuilder builder(load->getNextNode());
    LLVM::CallIntrinsicOp::create(builder, load.getLoc(), builder.getStringAttr("llvm.fake.use"),
                                  load.getValue());
  });
  PassManager passes(module.getContext());
  passes.addNestedPass<simt::KernelOp>(simt::createStructurePass());
  if (failed(passes.run(module)))
    return failure();
  kernel.walk([](LLVM::CallIntrinsicOp use) {
    if (use.getIntrin() == "llvm.fake.use")
      use.erase();
  });
  return success();
}

/// The values that depend only on the launch's shape and arguments.
static DenseSet<Value> findLaunchValues(simt::KernelOp kernel) {
  DenseSet<Value> known;
  auto areKnown = [&](ValueRange values) {
    return llvm::all_of(values, [&](Value value) { return known.contains(value); });
  };
  kernel.walk([&](Operation *op) {
    auto load = dyn_cast<simt::LoadOp>(op);
    auto branch = dyn_cast<scf::IfOp>(op);
    bool holds = areKnown(op->getOperands());
    if (load)
      holds &= load.getBuffer().getType().getMemory() == simt::Memory::param;
    else if (branch && branch.getNumResults() > 0)
      holds &=
          areKnown(branch.thenYield().getResults()) && areKnown(branch.elseYield().getResults());
    else
      holds &= op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
               !isa<simt::ThreadIdOp, simt::BlockIdOp, simt::MathOp>(op) &&
               llvm::none_of(op->getOperandTypes(), llvm::IsaPred<FloatType>);
    if (holds)
      known.insert_range(op->getResults());
  });
  return known;
}

/// An assertion that every thread makes of the launch alone holds from the start. A division by
/// zero does not stop a GPU, so it excuses no single thread.
static void settleChecks(simt::KernelOp kernel) {
  const DenseSet<Value> known = findLaunchValues(kernel);
  kernel.walk([&](simt::CheckOp check) {
    bool isPrecondition = known.contains(check.getCondition());
    if (!isPrecondition && check.getFault() != simt::Fault::trap)
      return check.erase();
    for (Operation *op = check->getParentOp(); op != kernel; op = op->getParentOp())
      isPrecondition &= isa<scf::IfOp>(op) && known.contains(op->getOperand(0));
    if (!isPrecondition)
      return;
    OpBuilder builder(check);
    simt::RequireOp::create(builder, check.getLoc(), check.getCondition(), check.getWhat());
    check.erase();
  });
}

bool checkKernel(Program &program, const Kernel &kernel, const Launch &launch,
                 const Preconditions &given, SourceContext &sources,
                 function_ref<bool(const Frame &)> isIgnored) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  prepareContext(context, sources);
  OwningOpRef<ModuleOp> module = importKernel(program, kernel, launch, given, sources, context);
  if (!module)
    return false;
  simt::KernelOp imported = *module->getOps<simt::KernelOp>().begin();
  leaveOutIgnored(imported, sources, isIgnored);
  if (failed(structureKeepingReads(*module, imported)))
    return false;
  settleChecks(imported);
  const prover::Verdict verdict = prover::prove(imported, prover::Policy::forCuda());
  for (const prover::Assumption &assumption : verdict.assumptions)
    emitRemark(assumption.op ? assumption.op->getLoc() : UnknownLoc::get(&context),
               assumption.describe());
  return verdict.proof.has_value();
}

} // namespace kernelc::cuda
