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
                      .isAboutIgnoring = true});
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

Result checkKernel(Program &program, const Kernel &kernel, const Launch &launch,
                   const Preconditions &given, SourceContext &sources,
                   function_ref<bool(const Frame &)> isIgnored) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  prepareContext(context, sources);
  bool hasMbarriers = false;
  OwningOpRef<ModuleOp> module =
      importKernel(program, kernel, launch, given, sources, context, hasMbarriers);
  if (!module)
    return Result::Refused;
  simt::KernelOp imported = *module->getOps<simt::KernelOp>().begin();
  leaveOutIgnored(imported, sources, isIgnored);
  PassManager passes(&context);
  passes.addNestedPass<simt::KernelOp>(simt::createSettleChecksPass());
  passes.addNestedPass<simt::KernelOp>(simt::createJoinCollectivesPass());
  if (failed(structureKeepingReads(*module, imported)) || failed(passes.run(*module)))
    return Result::Refused;
  prover::Policy policy = prover::Policy::forCuda();
  // An mbarrier still counts on a thread that has exited.
  policy.excusesExitedThreads &= !hasMbarriers;
  policy.assumesStrides = given.assumesStrides;
  policy.lostArrays = launch.lostArrays;
  const prover::Verdict verdict = prover::prove(imported, policy);
  for (const prover::Assumption &assumption : verdict.assumptions)
    emitRemark(assumption.op ? assumption.op->getLoc() : UnknownLoc::get(&context),
               assumption.describe());
  return verdict.proof ? Result::Proved : verdict.hasLaunch ? Result::Refused : Result::NoLaunch;
}

} // namespace kernelc::cuda
