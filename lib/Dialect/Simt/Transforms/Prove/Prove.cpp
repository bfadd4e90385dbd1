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
    if (check.getFault() == Fault::trap || check.getFault() == Fault::claim)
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
    prover::Policy policy = prover::Policy::forKernelc();
    policy.recordsDefinitions = testClaims;
    const std::optional<prover::Proof> proof = prover::prove(kernel, policy).proof;
    if (!proof)
      return failure();
    if (report)
      reportProof(llvm::outs(), kernel, *proof);
    addLaunchConditions(kernel, *proof);
    KernelChecks checks = addOverflowChecks(*proof);
    const DenseSet<Operation *> hoisted = hoistChecks(kernel, policy, checks, *proof);
    SmallVector<CheckOp> needless;
    kernel.walk([&](CheckOp check) {
      if (!checks.contains(check) && !hoisted.contains(check))
        needless.push_back(check);
    });
    if (testClaims) {
      // With overflow flags, the optimiser would take some claims for granted.
      addClaims(kernel, *proof, needless);
    } else {
      keepProvedFlags(kernel, *proof);
      for (CheckOp check : needless)
        check.erase();
    }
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
