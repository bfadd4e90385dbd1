#include "Stores.h"

#include "../Indices.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Tile/IR/Transfers.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::tile {

static constexpr uint32_t sectorBytes = 32;

/// A box of about 2 KiB, within `limits`, that a warp holds and all its lanes take part in.
static BoxesAttr chooseBoxes(const Layout &layout, TileType type, ArrayRef<int64_t> limits) {
  constexpr int64_t boxBytes = 2048, leastBytes = 256;
  const uint32_t lanes = layout.getLaneMask();
  const uint32_t held = lanes | getUnion(layout.registers);
  SmallVector<int64_t> box(type.getRank(), 1);
  uint32_t inBox = 0;
  for (const uint32_t bit : SharedLayout::getStagedOrder(type)) {
    const unsigned axis = type.getAxis(bit);
    const bool isFull =
        (lanes & bit) == 0 && (type.getElementBytes() << llvm::popcount(inBox | lanes)) >= boxBytes;
    const bool isLongest =
        box[axis] == std::min<int64_t>(limits[axis], simt::maxBoxExtent) ||
        (axis + 1 == type.getRank() && box[axis] * type.getElementBytes() == simt::maxBoxRowBytes);
    if (!isFull && !isLongest && (held & bit) != 0 && bit == type.getIndex(axis, box[axis])) {
      box[axis] *= 2;
      inBox |= bit;
    }
  }
  if (layout.getCopyMask() != 0 || (lanes & ~inBox) != 0 ||
      box.back() * type.getElementBytes() < sectorBytes ||
      (type.getElementBytes() << llvm::popcount(inBox)) < leastBytes)
    return nullptr;
  return BoxesAttr::get(type.getContext(), DenseI64ArrayAttr::get(type.getContext(), box),
                        /*buffers=*/1, /*deferred=*/false);
}

static bool mayUseTMA(Operation *op, Value buffer) {
  return getForm(op->getParentOfType<simt::KernelOp>()) == Form::tma &&
         getSlice(buffer).getAligned();
}

/// Whether a run writes each tile at most once.
static bool storesOnce(StoreOp store) {
  if (getLoopDepth(store) != 1)
    return getLoopDepth(store) == 0;
  return llvm::any_of(findCounters(store->getParentOfType<LoopLikeOpInterface>()),
                      [&](Counter counter) {
                        return matchPattern(counter.step, m_NonZero()) &&
                               llvm::any_of(store.getIndices(), [&](Value index) {
                                 auto extension = index.getDefiningOp<arith::ExtSIOp>();
                                 return (extension ? extension.getIn() : index) == counter.argument;
                               });
                      });
}

/// The unit keeps no order, so nothing else may touch the piece, but for loads that were fetched
/// before.
static bool isOnlyAccess(StoreOp store) {
  const Value output = store.getBuffer();
  for (simt::SliceOp slice : store->getParentOfType<simt::KernelOp>().getOps<simt::SliceOp>())
    if (simt::mayAlias(slice, output))
      for (Operation *user : slice->getUsers())
        if (user != store && isa<LoadOp, StoreOp>(user) && !getFetcher(user))
          return false;
  return storesOnce(store);
}

Layout chooseWay(StoreOp store, const Anchors &anchors, bool hasProducts) {
  const TileType type = store.getValue().getType();
  const Layout own = anchors.get(store.getValue());
  if (mayUseTMA(store, store.getBuffer()) && isOnlyAccess(store) &&
      liesInPiece(store.getBuffer(), store.getIndices(), type))
    store.setBoxesAttr(
        chooseBoxes(own, type, llvm::map_to_vector(llvm::seq(type.getRank()), [&](unsigned axis) {
                      return type.getGranule(axis);
                    })));
  if (store.getBoxes())
    return own;
  store.setRolled(hasProducts && own.getRegisterCount() / getWidestAccess(store.getBuffer(), type) >
                                     2 * mostStraightAccesses);
  return store.getRolled() || own.coalesces(type, sectorBytes) ? own : anchors.getPlain(type);
}

/// Additions commute, so the unit may do them if the kernel does nothing else to the slice.
static bool onlyAdds(ScatterOp scatter) {
  using enum Element;
  return llvm::is_contained({i32, u32, f16, bf16, f32},
                            scatter.getValue().getType().getElement()) &&
         llvm::all_of(scatter.getBuffer().getUsers(), [](Operation *user) {
           auto other = dyn_cast<ScatterOp>(user);
           return other ? other.getAdds() && !other.getOld() : isa<simt::ExtentOp>(user);
         });
}

Layout chooseWay(ScatterOp scatter, const Anchors &anchors) {
  const TileType type = scatter.getValue().getType();
  const Layout own = anchors.getWorkingLayout(scatter, type);
  if (const std::optional<ArrayRef<int64_t>> box = scatter.getBox();
      box && mayUseTMA(scatter, scatter.getBuffer()) && onlyAdds(scatter))
    scatter.setBoxesAttr(chooseBoxes(own, type, matchExtents(*box, type.getShape(), *box)));
  const uint32_t vector = getWidestAccess(scatter.getBuffer(), type, scatter.getRunAttr());
  if (scatter.getBoxes() || scatter.getOld() || vector == 1 || own.coalesces(type, sectorBytes))
    return own;
  // If a warp holds whole sectors, its lanes can trade without waiting for the other warps.
  const ArrayRef<uint32_t> threads = own.threads;
  const uint32_t held = getUnion(own.registers) | getUnion(threads.take_front(laneBits));
  if ((~held & (2 * vector - 1)) != 0 || own.getRegisterCount() < vector)
    return anchors.getPlain(type);
  // A few lanes cover each cache line. The other columns stay in registers, where both layouts
  // have them, so that the trade can go in rounds.
  constexpr uint32_t lineBytes = 128;
  uint32_t near = held & (lineBytes / type.getElementBytes() - 1);
  for (const uint32_t bit :
       llvm::concat<const uint32_t>(threads.take_front(laneBits), own.registers))
    if (llvm::popcount(near) < static_cast<int>(llvm::Log2_32(vector) + laneBits))
      near |= bit;
  Layout traded = Layout::deal(near, vector, laneBits);
  llvm::append_range(traded.registers, splitBits(held & ~near));
  llvm::append_range(traded.threads, threads.drop_front(laneBits));
  return traded;
}

} // namespace kernelc::tile
