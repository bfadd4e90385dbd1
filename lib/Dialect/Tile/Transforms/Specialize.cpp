#include "kernelc/Dialect/Tile/Transforms/Passes.h"

#include "kc/abi.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_SPECIALIZEPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

SmallVector<simt::KernelOp> getTileKernels(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<simt::KernelOp>(), [](simt::KernelOp kernel) {
    return isTileKernel(kernel) && !kernel.getLaunchCheck();
  });
}

Value createScratch(simt::KernelOp kernel, int64_t bytes) {
  auto builder = OpBuilder::atBlockBegin(&kernel.getBody().front());
  return simt::SharedOp::create(builder, kernel.getLoc(),
                                builder.getType<simt::BufferType>(simt::Memory::shared, bytes, 1),
                                "scratch", kc::abi::vector_bytes);
}

/// The tile that `op` loads or stores, or null.
static TileType getTransferredType(Operation *op) {
  if (auto store = dyn_cast<StoreOp>(op))
    return store.getValue().getType();
  return isa<LoadOp>(op) ? getTileType(op->getResult(0)) : nullptr;
}

/// Far more than a thread's registers hold. Each is compiled on its own, so more would take
/// minutes.
static constexpr int64_t mostElementsPerThread = 512;

static FailureOr<int64_t> chooseWarps(simt::KernelOp kernel) {
  int64_t largest = 1;
  int64_t largestMoved = 0;
  int64_t largestSum = 0;
  kernel.walk([&](Operation *op) {
    for (const Type type : op->getResultTypes())
      if (auto tile = dyn_cast<TileType>(type))
        largest = std::max<int64_t>(largest, tile.getSize());
    if (const TileType moved = getTransferredType(op))
      largestMoved =
          std::max<int64_t>(largestMoved, int64_t{moved.getSize()} * moved.getElementBytes());
    if (auto mma = dyn_cast<MmaOp>(op))
      largestSum = std::max<int64_t>(largestSum, mma.getType().getSize());
  });

  const int64_t fewest = largest / (mostElementsPerThread * kc::abi::warp_size);
  if (auto asked = kernel->getAttrOfType<IntegerAttr>(warpsAttrName)) {
    if (asked.getInt() >= fewest)
      return asked.getInt();
    return emitError(kernel.getLoc())
           << "a tile of " << largest << " elements needs at least " << fewest
           << " warps, but 'kc::warps' gives " << asked.getInt() << " [kc-contract]";
  }
  // A warp multiplies best with a sum of up to 64x64, but the SM's four schedulers all want work.
  if (largestSum > 0)
    return std::max({std::clamp<int64_t>(largestSum / 512, 1, 4),
                     std::min<int64_t>(largestSum / 2048, 8), fewest});
  // Two 16-byte accesses a thread keep memory busy. More than 32 elements a thread crowd registers.
  constexpr int64_t bytesPerWarp = int64_t{2} * kc::abi::vector_bytes * kc::abi::warp_size;
  constexpr int64_t elementsPerWarp = int64_t{32} * kc::abi::warp_size;
  return std::max(std::clamp<int64_t>(std::max(largestMoved, largest) / bytesPerWarp, 1, 8),
                  std::min<int64_t>(largest / elementsPerWarp, 32));
}

/// Whether some tile of the slice has rows that are worth a wide access.
static bool hasWideRows(simt::SliceOp slice) {
  constexpr unsigned maskBits = 64;
  return slice.getNumber() < maskBits &&
         llvm::any_of(
             slice->getUsers(),
             [](Operation *user) {
               const TileType type = getTransferredType(user);
               return type &&
                      type.getShape().back() * type.getElementBytes() >= kc::abi::vector_bytes;
             });
}

namespace {

struct SpecializePass : impl::SpecializePassBase<SpecializePass> {
  void runOnOperation() override {
    for (simt::KernelOp kernel : getTileKernels(getOperation())) {
      const FailureOr<int64_t> warps = chooseWarps(kernel);
      if (failed(warps))
        return signalPassFailure();
      const auto threads = static_cast<int32_t>(*warps * kc::abi::warp_size);
      kernel.setBlock(ArrayRef<int32_t>{threads, 1, 1});
      if (llvm::none_of(kernel.getOps<simt::SliceOp>(), hasWideRows))
        continue;
      auto dense = cast<simt::KernelOp>(OpBuilder(kernel).clone(*kernel));
      dense.setSymName((kernel.getSymName() + "$dense").str());
      dense.setFormOf(kernel.getSymName());
      for (simt::SliceOp slice :
           llvm::make_filter_range(dense.getOps<simt::SliceOp>(), hasWideRows)) {
        slice.setDense(true);
        slice.setAligned(true);
      }
    }
  }
};

} // namespace
} // namespace kernelc::tile
