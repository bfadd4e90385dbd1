// Barriers.

#include "kernelc/Dialect/Simt/IR/Simt.h"

#include "kc/abi.h"

using namespace mlir;
using namespace kernelc::simt;

LogicalResult BarrierOp::verify() {
  auto refuse = [&](StringRef what, CollectiveScope expected) {
    return emitOpError("expected the scope '")
           << stringifyCollectiveScope(expected) << "' with " << what << ", but got '"
           << stringifyCollectiveScope(getScope()) << "'";
  };
  if (getMask() && getScope() != CollectiveScope::warp)
    return refuse("a mask", CollectiveScope::warp);
  if (getRelaxed() && getScope() != CollectiveScope::cluster)
    return refuse("'relaxed'", CollectiveScope::cluster);
  if (getScope() != CollectiveScope::tile)
    return getThreads() ? refuse("a number of threads", CollectiveScope::tile) : success();
  const uint32_t threads = getThreads().value_or(0);
  if (threads == 0 || threads % kc::abi::warp_size != 0)
    return emitOpError("expected a tile of whole warps, but got ") << threads << " threads";
  return success();
}
