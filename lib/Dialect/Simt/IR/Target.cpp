#include "kernelc/Dialect/Simt/IR/Target.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;

namespace kernelc::simt {

TargetAttr describeTarget(MLIRContext *context, Architecture architecture) {
  Capability capabilities = Capability::none;
  if (architecture.number >= 80)
    capabilities |= Capability::tensor_cores | Capability::async_copy | Capability::reductions;
  if (architecture.number >= 90)
    capabilities |= Capability::tma | Capability::clusters | Capability::wide_atomics |
                    Capability::early_start | Capability::wide_double_products;
  if (architecture == hopper)
    capabilities |= Capability::warpgroups;
  // Hopper and the large Blackwells have 227 KiB, but code for any other may meet a GPU with 99.
  const unsigned major = architecture.number / 10;
  const bool isLarge = major == 9 || major == 10;
  if (isLarge)
    capabilities |= Capability::multicast;
  const int64_t sharedBytes = isLarge ? kc::abi::max_shared_bytes : int64_t{99} * 1024;
  return TargetAttr::get(context, capabilities, sharedBytes);
}

TargetAttr getTarget(Operation *op) {
  for (Operation *outer = op; outer; outer = outer->getParentOp())
    if (const TargetAttr target = getMark<TargetMark>(outer))
      return target;
  return describeTarget(op->getContext(), hopper);
}

Capability getNeededCapabilities(Operation *op) {
  if (isa<MmaOp, DoubleMmaOp, LoadMatrixOp, PairOp>(op))
    return Capability::tensor_cores;
  if (auto atomic = dyn_cast<AccessOpInterface>(op); atomic && !isa<LoadOp, StoreOp>(op) &&
                                                     !hasMark<DistinctMark>(op) &&
                                                     atomic.getAccessedType().isInteger(128))
    return Capability::wide_atomics;
  if (auto run = dyn_cast<AtomicRunOp>(op); run && run.getAdds())
    return Capability::wide_atomics;
  if (isa<WarpgroupMmaOp, WarpgroupWaitOp, SetRegistersOp>(op))
    return Capability::warpgroups;
  if (isa<AwaitEarlierOp>(op))
    return Capability::early_start;
  if (isa<ClusterSizeOp, RemoteLoadOp>(op) || isBarrier(op, CollectiveScope::cluster))
    return Capability::clusters;
  // `stmatrix` and `elect` came with the TMA unit, and serve only it.
  if (isa<MBarrierInitOp, MBarrierArriveOp, MBarrierWaitOp, TensorLoadOp, TensorStoreOp,
          TensorWaitOp, BulkCopyOp, AsyncArriveOp, ProxyFenceOp, StoreMatrixOp, ElectOp>(op))
    return Capability::tma;
  return Capability::none;
}

} // namespace kernelc::simt
