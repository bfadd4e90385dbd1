#include "Prove.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Support/TaggedDiagnostic.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_PROVEPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

static LogicalResult forbidChecks(KernelOp kernel) {
  bool isClean = true;
  kernel.walk([&](CheckOp check) {
    if (check.getFault() == Fault::trap)
      return;
    emitUserError(check.getLoc(), Tag::Unproved)
        << "this check remains in '" << kernel.getSourceName() << "': " << describeCheck(check);
    isClean = false;
  });
  return success(isClean);
}

namespace {

struct ProvePass : impl::ProvePassBase<ProvePass> {
  using Base::Base;

  void runOnOperation() override {
    for (KernelOp kernel : llvm::to_vector(getOperation().getOps<KernelOp>()))
      if (!kernel.getLaunchCheck() && !kernel.getTile() && failed(runOnKernel(kernel)))
        signalPassFailure();
  }

  LogicalResult runOnKernel(KernelOp kernel) {
    const FailureOr<prover::Proof> proof = prover::prove(kernel);
    if (failed(proof))
      return failure();
    if (report)
      reportProof(llvm::outs(), kernel, *proof);
    addDerivedConditions(kernel, *proof);
    const DenseSet<Operation *> hoisted = rewriteChecks(kernel, *proof);
    applyBindings(proof->bindings);
    if (report) {
      reportRemains(llvm::outs(), kernel, hoisted);
      llvm::outs().flush();
    }
    return forbidKernelChecks ? forbidChecks(kernel) : success();
  }
};

} // namespace
} // namespace kernelc::simt
