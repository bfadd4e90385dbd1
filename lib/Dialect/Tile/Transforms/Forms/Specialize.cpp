#include "Fetches.h"

#include "kernelc/Support/TaggedDiagnostic.h"

#include "kc/abi.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_SPECIALIZEPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

/// The tile that `op` moves between a slice and the threads, or null.
static TileType getTransferredType(Operation *op) {
  if (isa<StoreOp, ScatterOp>(op))
    return getTileType(op->getOperand(0));
  return isa<LoadOp, GatherOp>(op) ? getTileType(op->getResult(0)) : nullptr;
}

/// How many of that tile's bytes at a time are neighbours in a dense slice.
static int64_t getRunBytes(Operation *op) {
  const TileType type = getTransferredType(op);
  int64_t length = type.getGranule(type.getRank() - 1);
  if (auto gather = dyn_cast<GatherOp>(op))
    length = gather.getRun() ? gather.getRunAttr().getLength() : 1;
  else if (auto scatter = dyn_cast<ScatterOp>(op))
    length = scatter.getRun() ? scatter.getRunAttr().getLength() : 1;
  return length * type.getElementBytes();
}

/// Far more than a thread's registers hold. Each is compiled on its own, so more would take
/// minutes.
static constexpr int64_t mostElementsPerThread = 512;

/// For a kernel without products, whose `largest` tile has that many elements.
static int64_t chooseWarpsForMemory(simt::KernelOp kernel, int64_t largest) {
  int64_t tileBytes = largest;
  int64_t rowBytes = 0;
  bool combines = false;
  kernel.walk([&](Operation *op) {
    combines |= isa<ReduceOp, ScanOp>(op);
    if (const TileType moved = getTransferredType(op)) {
      tileBytes = std::max(tileBytes, int64_t{moved.getSize()} * moved.getElementBytes());
      rowBytes = std::max(rowBytes, getRunBytes(op));
    }
  });
  // The warps that move `bytes` with that many 16-byte accesses a thread.
  auto warpsFor = [](int64_t bytes, int64_t accesses) -> int64_t {
    return llvm::bit_floor<uint64_t>(bytes /
                                     (accesses * kc::abi::vector_bytes * kc::abi::warp_size));
  };
  // Two accesses a thread keep memory busy. Warps that combine their elements wait for each other,
  // so there are more than four only if a row needs them, or a thread would hold too much.
  const int64_t usual = combines ? std::clamp<int64_t>(warpsFor(rowBytes, 1), 4, 8) : 8;
  constexpr int64_t elementsPerWarp = int64_t{64} * kc::abi::warp_size;
  return std::max({std::clamp<int64_t>(warpsFor(tileBytes, 2), 1, usual),
                   std::min<int64_t>(warpsFor(tileBytes, 4), 16),
                   std::min<int64_t>(largest / elementsPerWarp, 32)});
}

static FailureOr<int64_t> chooseWarps(simt::KernelOp kernel) {
  int64_t largest = 1;
  int64_t largestSum = 0;
  kernel.walk([&](Operation *op) {
    for (const Type type : op->getResultTypes())
      if (auto tile = dyn_cast<TileType>(type))
        largest = std::max<int64_t>(largest, tile.getSize());
    if (auto mma = dyn_cast<MmaOp>(op))
      largestSum = std::max<int64_t>(largestSum, mma.getType().getSize());
  });

  const int64_t fewest = largest / (mostElementsPerThread * kc::abi::warp_size);
  if (const IntegerAttr asked = getMark<WarpsMark>(kernel)) {
    if (asked.getInt() >= fewest)
      return asked.getInt();
    return emitUserError(kernel.getLoc(), Tag::Contract)
           << "a tile of " << largest << " elements needs at least " << fewest
           << " warps, but 'kc::warps' gives " << asked.getInt();
  }
  // A warp multiplies best with a sum of up to 64x64, but the SM's four schedulers all want work.
  if (largestSum > 0)
    return std::max({std::clamp<int64_t>(largestSum / 512, 1, 4),
                     std::min<int64_t>(largestSum / 2048, 8), fewest});
  return chooseWarpsForMemory(kernel, largest);
}

/// Each thread gets a copy of a body for each of its elements, so a short kernel can be very large.
static LogicalResult verifySize(simt::KernelOp kernel, int64_t threads) {
  constexpr int64_t mostOps = 2'000'000;
  int64_t ops = 0;
  kernel.walk([&](Operation *op) {
    if (Operation *body = getEnclosingBody(op); body && !isa<YieldOp>(op)) {
      auto map = dyn_cast<MapOp>(body);
      const int64_t elements =
          map ? llvm::product_of(map.getShape()) : getTileType(body->getOperand(0)).getSize();
      ops += llvm::divideCeilSigned(elements, threads);
    }
  });
  if (ops <= mostOps)
    return success();
  return emitUserError(kernel.getLoc(), Tag::Unsupported)
         << "each thread of '" << kernel.getSourceName() << "' would have " << ops
         << " instructions, but the limit is " << mostOps << "; use a loop or smaller tiles";
}

static bool isOperandOfProduct(Value tile) {
  return llvm::any_of(tile.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    return isView(user) ? isOperandOfProduct(user->getResult(0))
                        : isa<MmaOp>(user) && use.getOperandNumber() < 2;
  });
}

/// The numbers of the slices whose speed is worth a demand on their strides. One that moves only a
/// trifle beside the others takes narrow accesses in every form, and so never decides between them.
static llvm::SmallSetVector<uint32_t, 8> findWideSlices(simt::KernelOp kernel) {
  int64_t largest = 0;
  kernel.walk([&](Operation *op) {
    if (const TileType type = getTransferredType(op))
      largest = std::max(largest, type.getBytes());
  });
  const int64_t trifle = std::min(smallTileBytes, largest / (contains<MmaOp>(kernel) ? 8 : 64));
  auto isWide = [&](Operation *op) {
    const TileType type = getTransferredType(op);
    return type && getRunBytes(op) >= kc::abi::vector_bytes &&
           (type.getBytes() > trifle || llvm::any_of(op->getResults(), isOperandOfProduct));
  };
  constexpr unsigned maskBits = 64;
  llvm::SmallSetVector<uint32_t, 8> numbers;
  for (simt::SliceOp slice : kernel.getOps<simt::SliceOp>())
    if (slice.getNumber() < maskBits && llvm::any_of(slice->getUsers(), isWide))
      numbers.insert(slice.getNumber());
  return numbers;
}

static void addForms(simt::KernelOp general, bool withUnaligned) {
  const auto wide = findWideSlices(general);
  if (wide.empty())
    return;
  bool hasRows = false;
  auto add = [&](Form kind) {
    simt::KernelOp form = copyAsForm(general, general.getSymName(), kind);
    for (simt::SliceOp slice : form.getOps<simt::SliceOp>()) {
      if (!wide.contains(slice.getNumber()))
        continue;
      slice.setDense(true);
      slice.setAligned(kind == Form::dense);
      hasRows |= slice.getType().getRank() > 1;
    }
  };
  add(Form::dense);
  // Without products, addresses are most of the work, and rows of any length are common.
  if (withUnaligned && hasRows && !contains<MmaOp>(general))
    add(Form::unaligned);
}

simt::KernelOp copyAsForm(simt::KernelOp original, StringRef general, Form kind) {
  auto form = cast<simt::KernelOp>(OpBuilder(original).clone(*original));
  form.setSymName((general + "$" + stringifyForm(kind)).str());
  form.setFormOf(general);
  setMark<FormMark>(form, FormAttr::get(form.getContext(), kind));
  return form;
}

namespace {

struct SpecializePass : impl::SpecializePassBase<SpecializePass> {
  using Base::Base;

  void runOnOperation() override {
    for (simt::KernelOp kernel : getTileKernels(getOperation())) {
      const FailureOr<int64_t> warps = chooseWarps(kernel);
      if (failed(warps) || failed(verifySize(kernel, *warps * kc::abi::warp_size)))
        return signalPassFailure();
      const auto threads = static_cast<int32_t>(*warps * kc::abi::warp_size);
      kernel.setBlock(ArrayRef<int32_t>{threads, 1, 1});
      if (dense && !hasMark<GeneralOnlyMark>(kernel))
        addForms(kernel, unaligned);
    }
  }
};

} // namespace
} // namespace kernelc::tile
