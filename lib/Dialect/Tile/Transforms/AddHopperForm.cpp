#include "Copies.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Tile/IR/Hopper.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_ADDHOPPERFORMPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

static StringRef whyNotOnWarpgroups(MmaOp mma) {
  const TileType a = mma.getA().getType(), b = mma.getB().getType(), sum = mma.getType();
  if (!mma.getTf32() && a.getElement() == sum.getElement())
    return "the tensor cores do not take its operands' type";
  if (sum.getElement() == Element::i32 && a.getElement() != b.getElement())
    return "it mixes signed and unsigned bytes";
  if (sum.getShape().end()[-2] < simt::warpgroupRows || sum.getShape().back() < 8)
    return "its sum is under 64x8";
  if (a.getShape().back() * a.getElementBytes() < simt::stepBytes)
    return "its inner axis is under 32 bytes";
  return "";
}

/// The loads that reach the operands of products through views and maps.
static SetVector<Operation *> findFactorLoads(simt::KernelOp kernel) {
  SetVector<Value> tiles;
  kernel.walk([&](MmaOp mma) { tiles.insert_range(mma->getOperands().take_front(2)); });
  SetVector<Operation *> loads;
  for (size_t next = 0; next < tiles.size(); ++next) {
    Operation *op = tiles[next].getDefiningOp();
    if (isView(op) || isa_and_nonnull<MapOp>(op))
      tiles.insert_range(op->getOperands());
    else if (isa_and_nonnull<LoadOp>(op))
      loads.insert(op);
  }
  return loads;
}

/// Marks the loads for the producer, and gives the number of those that feed a product.
static unsigned markLoads(simt::KernelOp form, simt::KernelOp general) {
  // Other small tiles, such as a bias, are worth a ring too: then the epilogue does not wait.
  constexpr int64_t leastBytes = 128, smallBytes = 2048;
  const SetVector<Operation *> factors = findFactorLoads(form);
  unsigned count = 0;
  form.walk([&](LoadOp load) {
    const int64_t bytes = load.getType().getBytes();
    StringRef reason = whyNotCopied(load);
    if (reason.empty() && !dependsOnScalarsAlone(load))
      reason = "its place depends on a tile or on a local array";
    if (reason.empty() && bytes >= leastBytes && (factors.contains(load) || bytes <= smallBytes)) {
      load.setFetched(true);
      count += factors.contains(load) ? 1 : 0;
    } else if (!reason.empty() && factors.contains(load) && bytes > smallBytes) {
      addNote(general, "no TMA for '" +
                           load.getBuffer().getDefiningOp<simt::SliceOp>().getSourceName() +
                           "': " + reason);
    }
  });
  return count;
}

/// Turns a copy of the dense form into that for Hopper, or says why it cannot be.
static std::string convert(simt::KernelOp form, simt::KernelOp general) {
  int64_t largestSum = 0, mostRows = 0;
  StringRef refusal;
  form.walk([&](MmaOp mma) {
    if (const StringRef reason = whyNotOnWarpgroups(mma); !reason.empty()) {
      refusal = reason;
      return;
    }
    mma.setWarpgroups(true);
    largestSum = std::max<int64_t>(largestSum, mma.getType().getSize());
    mostRows =
        std::max<int64_t>(mostRows, mma.getType().getSize() / mma.getType().getShape().back());
  });
  if (largestSum == 0)
    return ("no product suits a warpgroup, as " + refusal).str();
  if (!refusal.empty())
    addNote(form, "no wgmma for one product: " + refusal);

  constexpr int64_t roomySum = 128, fullSum = 192, mostWarpgroups = 4;
  int64_t threads = simt::warpgroupThreads;
  if (const auto warps = form->getAttrOfType<IntegerAttr>(warpsAttrName))
    threads = warps.getInt() * kc::abi::warp_size;
  else if (mostRows >= mostWarpgroups * simt::warpgroupRows && largestSum <= roomySum * threads)
    threads *= mostWarpgroups;
  else if (mostRows > simt::warpgroupRows || largestSum > roomySum * threads)
    threads *= 2;
  if (threads < simt::warpgroupThreads || threads > mostWarpgroups * simt::warpgroupThreads)
    return "it needs 4 to 16 warps";
  if (largestSum / threads >= std::min<int64_t>(fullSum, RegisterShares(threads, 1).consumer))
    return "a sum does not fit in registers";

  const unsigned slices = llvm::range_size(form.getOps<simt::SliceOp>());
  const unsigned last = form.getParamSizes().size() - 1;
  constexpr int64_t mapsPerSlice = 2;
  if (form.getParamOffset(last) + form.getParamSizes()[last] +
          (mapsPerSlice * slices + 1) * kc::abi::tensor_map_bytes >
      kc::abi::portable_param_bytes)
    return "the parameters leave no room for tensor maps";
  if (markLoads(form, general) == 0)
    return "TMA can load no operand";

  form.setSymName((general.getSymName() + "$hopper").str());
  form->setAttr(hopperAttrName, UnitAttr::get(form.getContext()));
  form.setBlock(ArrayRef<int32_t>{static_cast<int32_t>(threads), 1, 1});
  return "";
}

namespace {

struct AddHopperFormPass : impl::AddHopperFormPassBase<AddHopperFormPass> {
  void runOnOperation() override {
    using enum simt::Capability;
    if (!simt::getTarget(getOperation()).has(tma | clusters | warpgroups))
      return;
    for (simt::KernelOp general : getTileKernels(getOperation())) {
      if (general.getFormOf() ||
          !general.walk([](MmaOp) { return WalkResult::interrupt(); }).wasInterrupted())
        continue;
      auto dense = dyn_cast_or_null<simt::KernelOp>(general->getPrevNode());
      std::string refusal = "no tile has rows of 16 bytes";
      if (dense && dense.getFormOf() == general.getSymName()) {
        auto form = cast<simt::KernelOp>(OpBuilder(dense).clone(*dense));
        if (refusal = convert(form, general); !refusal.empty())
          form.erase();
      }
      if (!refusal.empty())
        addNote(general, "no form for Hopper: " + refusal);
    }
  }
};

} // namespace
} // namespace kernelc::tile
