// Stores by the TMA unit. Each warp stages its own boxes, so that no warp waits for another, and
// goes on to its next piece while they drain.

#include "Lowering.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

#include <bit>

using namespace mlir;

namespace kernelc::tile {

/// The unit keeps no order, so nothing else may touch the piece. It clips only at the tensor's
/// edge, so the tile must lie inside the piece.
static bool isOnlyAccess(StoreOp store, simt::KernelOp kernel) {
  const Value output = store.getBuffer();
  return llvm::count_if(output.getUsers(), llvm::IsaPred<LoadOp, StoreOp>) == 1 &&
         getLoopDepth(store) == (kernel->hasAttr(persistentAttrName) ? 1 : 0) &&
         llvm::all_of(store.getIndices(),
                      [](Value index) { return matchPattern(index, m_Zero()); }) &&
         llvm::all_of_zip(store.getValue().getType().getShape(), getPiece(output),
                          [](int64_t extent, int32_t piece) {
                            return piece == kc::abi::whole_axis || extent <= piece;
                          });
}

/// The extents of a box of about 2 KiB that a warp holds and all its lanes take part in.
static std::optional<SmallVector<int64_t>> chooseBox(const Layout &layout, TileType type) {
  constexpr int64_t boxBytes = 2048, leastBytes = 256, leastRowBytes = 32;
  const uint32_t lanes = getUnion(ArrayRef(layout.threads).take_front(laneBits));
  const uint32_t held = lanes | getUnion(layout.registers);
  SmallVector<int64_t> box(type.getRank(), 1);
  uint32_t inBox = 0;
  for (const uint32_t bit : SharedLayout::getStagedOrder(type)) {
    const unsigned axis = type.getAxis(bit);
    const bool isFull =
        (type.getElementBytes() << llvm::popcount(inBox)) >= boxBytes ||
        box[axis] == simt::maxBoxExtent ||
        (axis + 1 == type.getRank() && box[axis] * type.getElementBytes() == simt::maxBoxRowBytes);
    if (!isFull && (held & bit) != 0 && bit == type.getIndex(axis, box[axis])) {
      box[axis] *= 2;
      inBox |= bit;
    }
  }
  if (layout.getCopyMask() != 0 || (lanes & ~inBox) != 0 ||
      box.back() * type.getElementBytes() < leastRowBytes ||
      (type.getElementBytes() << llvm::popcount(inBox)) < leastBytes)
    return std::nullopt;
  return box;
}

/// Two boxes let a warp fill one while the other drains. It gets more only from what the stages
/// that the author asked for leave over.
static uint32_t countBuffers(simt::KernelOp kernel, uint32_t boxes, int64_t bytesForEach) {
  const auto stages = kernel->getAttrOfType<IntegerAttr>(stagesAttrName);
  if (!stages || kernel.getBlockThreads() == simt::warpgroupThreads)
    return std::min(boxes, 2U);
  int32_t innermost = 0;
  for (const simt::SharedOp array : kernel.getOps<simt::SharedOp>())
    innermost = std::max(innermost, RingNeeds::get(array).value_or(RingNeeds{}).depth);
  int64_t room = kc::abi::max_shared_bytes - simt::swizzlePeriod;
  for (simt::SharedOp array : kernel.getOps<simt::SharedOp>())
    room -= array.getType().getBytes() *
            (RingNeeds::get(array).value_or(RingNeeds{}).depth == innermost ? stages.getInt() : 2);
  return std::min(boxes, std::bit_floor<uint32_t>(std::max<int64_t>(room / bytesForEach, 2)));
}

bool TileLowering::lowerTensorStore(StoreOp store) {
  const Value output = store.getBuffer();
  const TileType type = store.getValue().getType();
  if (!isHopperForm(kernel) || !output.getDefiningOp<simt::SliceOp>().getAligned() ||
      !isOnlyAccess(store, kernel))
    return false;
  const Layout layout = layouts.get(store.getValue());
  const std::optional<SmallVector<int64_t>> box = chooseBox(layout, type);
  if (!box)
    return false;
  const auto boxType = TileType::get(type.getContext(), *box, type.getElement());
  auto inBox = [&](uint32_t index) { return getBroadcastIndex(index, type, boxType); };
  const Layout perBox =
      layout.transform([&](uint32_t index) { return inBox(index) != 0 ? index : 0; });
  const Bases rounds = splitBits(getUnion(layout.registers) & ~getUnion(perBox.registers));
  const uint32_t boxes = 1U << rounds.size();
  const int64_t pitch = std::max<int64_t>(boxType.getBytes(), simt::swizzlePeriod);
  const int64_t warps = int64_t{1} << (layouts.getThreadBits() - laneBits);
  const uint32_t buffers = countBuffers(kernel, boxes, warps * pitch);

  SharedTile staging{createScratch(kernel, warps * buffers * pitch),
                     SharedLayout::getStaged(boxType).compose(type.getSize(), inBox),
                     type.getScalarType()};
  alignToSwizzle(staging.buffer);
  staging.buffer.getDefiningOp()->setAttr(privateAttrName, builder.getUnitAttr());
  addNote(kernel, "TMA stores '" + output.getDefiningOp<simt::SliceOp>().getSourceName() + "'");
  Bases toBuffers(laneBits, 0);
  for (const uint32_t warp : splitBits(warps - 1))
    toBuffers.push_back(warp * buffers * pitch);
  const Value firstBuffer = combineForWarp(toBuffers);
  Values origin;
  for (auto [axis, extent] : llvm::enumerate(getPiece(output))) {
    const Layout along =
        layout.transform([&](uint32_t index) { return type.getCoordinate(index, axis); });
    origin.push_back(make<arith::AddIOp>(
        make<arith::MulIOp>(resize(lowerIndex(output, axis), 32), constant(std::max(extent, 0))),
        combineForWarp(along.threads)));
  }

  const Fragment source = get(store.getValue(), layout);
  // A shuffle keeps the addresses from being computed ahead of the loops, and taking registers there.
  const llvm::SaveAndRestore late(thread, shuffle(thread, 0));
  const SmallVector<int32_t> extents(box->begin(), box->end());
  const uint32_t batch = buffers == boxes ? boxes : buffers / 2;
  auto getBuffer = [&](uint32_t round) {
    return make<arith::AddIOp>(firstBuffer, constant(round % buffers * pitch));
  };
  // The warp's own part of the index does not reach into a box, so its threads are no copies.
  const Layout order{perBox.registers, layout.threads};
  for (uint32_t first = 0; first < boxes; first += batch) {
    simt::TensorWaitOp::create(builder, buffers / batch - 1);
    simt::WarpBarrierOp::create(builder);
    for (const uint32_t round : llvm::seq(first, first + batch)) {
      staging.start = getBuffer(round);
      const Fragment part = Fragment::build(
          order, [&](uint32_t index) { return source.at(index | combineBases(rounds, round)); });
      if (type.getElementBytes() != 2 || !writeMatrices(staging, part))
        write(staging, part);
    }
    simt::ProxyFenceOp::create(builder);
    simt::WarpBarrierOp::create(builder);
    when(simt::ElectOp::create(builder), {}, [&] {
      for (const uint32_t round : llvm::seq(first, first + batch)) {
        Values start;
        for (auto [axis, corner] : llvm::enumerate(origin))
          start.push_back(make<arith::AddIOp>(
              corner, constant(type.getCoordinate(combineBases(rounds, round), axis))));
        simt::TensorStoreOp::create(builder, output, start, extents, staging.buffer,
                                    resize(getBuffer(round), 64), round + 1 == first + batch);
      }
      return Values();
    });
  }
  return true;
}

} // namespace kernelc::tile
