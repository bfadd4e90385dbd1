#include "kernelc/Analysis/Resources.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Support/TaggedDiagnostic.h"

#include "kc/abi.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_VERIFYLIMITSPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

static LogicalResult verifyCapabilities(KernelOp kernel) {
  const TargetAttr target = getTarget(kernel);
  // Its user asked for the cluster, so it is left out of this image as a SIMT kernel would be.
  if (kernel.getCluster() && !target.has(Capability::clusters))
    return success();

  const WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    const Capability needed = getNeededCapabilities(op);
    if (target.has(needed))
      return success();
    return op->emitOpError("expected a target with ")
           << stringifyCapability(needed) << ", but got " << target;
  });
  return failure(result.wasInterrupted());
}

static LogicalResult verifyLimits(KernelOp kernel) {
  const KernelResources resources(kernel);
  if (resources.sharedBytes > kc::abi::max_shared_bytes)
    return emitUserError(kernel.getLoc(), Tag::Unsupported)
           << "'" << kernel.getSourceName() << "' takes " << resources.sharedBytes
           << " bytes of shared memory, but a block has at most " << kc::abi::max_shared_bytes;

  const int64_t threads = kernel.getBlockThreads().value_or(0);
  const WalkResult result = kernel.walk([&](Operation *op) {
    if (threads % kc::abi::warp_size == 0 || !isWarpCollective(op))
      return WalkResult::advance();
    emitUserError(op->getLoc(), Tag::Contract)
        << "a warp collective needs whole warps, but the block of '" << kernel.getSourceName()
        << "' has " << threads << " threads, which is no multiple of 32";
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

namespace {

struct VerifyLimitsPass : impl::VerifyLimitsPassBase<VerifyLimitsPass> {
  void runOnOperation() override {
    for (KernelOp kernel : getOperation().getOps<KernelOp>())
      // A SIMT kernel is left out of the images that cannot run it.
      if (failed(verifyLimits(kernel)) || (kernel.getTile() && failed(verifyCapabilities(kernel))))
        signalPassFailure();
  }
};

} // namespace
} // namespace kernelc::simt
