#include "kernelc/Analysis/Resources.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "kc/abi.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_VERIFYLIMITSPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

static LogicalResult verifyLimits(KernelOp kernel) {
  const KernelResources resources(kernel);
  if (resources.sharedBytes > kc::abi::max_shared_bytes)
    return emitError(kernel.getLoc())
           << "'" << kernel.getSourceName() << "' takes " << resources.sharedBytes
           << " bytes of shared memory, but a block has at most " << kc::abi::max_shared_bytes
           << " [kc-unsupported]";

  const int64_t threads = kernel.getBlockThreads().value_or(0);
  const WalkResult result = kernel.walk([&](Operation *op) {
    if (threads % kc::abi::warp_size == 0 || !op->hasTrait<WarpCollective>())
      return WalkResult::advance();
    emitError(op->getLoc()) << "a warp collective needs whole warps, but the block of '"
                            << kernel.getSourceName() << "' has " << threads
                            << " threads, which is no multiple of 32 [kc-contract]";
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

namespace {

struct VerifyLimitsPass : impl::VerifyLimitsPassBase<VerifyLimitsPass> {
  void runOnOperation() override {
    for (const KernelOp kernel : getOperation().getOps<KernelOp>())
      if (failed(verifyLimits(kernel)))
        signalPassFailure();
  }
};

} // namespace
} // namespace kernelc::simt
