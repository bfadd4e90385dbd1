#include "kernelc/Analysis/Resources.h"

#include "kc/abi.h"

using namespace mlir;

namespace kernelc {

KernelResources::KernelResources(simt::KernelOp kernel) {
  kernel.walk([&](Operation *op) {
    if (auto shared = dyn_cast<simt::SharedOp>(op)) {
      // At least enough for neighbouring accesses to be joined.
      const uint32_t alignment = std::max<uint32_t>(shared.getAlignment(), kc::abi::vector_bytes);
      sharedOffsets[op] = static_cast<int64_t>(llvm::alignTo(sharedBytes, alignment));
      sharedBytes = sharedOffsets[op] + shared.getType().getBytes();
    } else if (auto local = dyn_cast<simt::LocalOp>(op)) {
      localBytes += local.getType().getBytes() + local.getAlignment();
    }
    hasBlockCollectives |= op->hasTrait<simt::BlockCollective>();
    hasWarpCollectives |= op->hasTrait<simt::WarpCollective>();
  });
}

} // namespace kernelc
