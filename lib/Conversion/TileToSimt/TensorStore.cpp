// Stores by the TMA unit. Each warp stages its own boxes, so that no warp waits for another, and
// goes on to its next piece while they drain.

#include "Lowering.h"

#include "kc/abi.h"

#include "kernelc/Dialect/Tile/Transforms/Passes.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace kernelc::tile {

/// A warp's part of a tile is some boxes, which go through its buffers in turn.
class TileLowering::BoxWriter {
public:
  BoxWriter(TileLowering &lowering, Operation *op, Value buffer, BoxesAttr boxes);
  void run();

private:
  /// What a thread holds of some boxes, in the order of `perBox`, and where the warp's first
  /// starts.
  struct Boxes {
    SmallVector<Values> elements;
    Values origin;
  };

  uint32_t getBoxCount() const { return corners.size(); }
  Boxes getBoxes();
  /// As an i32. What the unit cannot take becomes a place that no tensor has.
  Value toCoordinate(Value index, int64_t scale);
  /// The coordinate in the tile of the warp's first element.
  Value getWarpStart(unsigned axis);
  Values getStart(const Boxes &boxes, uint32_t round);
  /// Stores up to `batch` boxes from number `first` on, which must be a multiple of that.
  void drain(const Boxes &boxes, uint32_t first, uint32_t batch);
  void drainAll(const Boxes &boxes);
  void drainLater(const Boxes &boxes, uint32_t first);

  TileLowering &lowering;
  ImplicitLocOpBuilder &builder;
  Operation *op;
  Value buffer;
  BoxesAttr plan;
  TileType type, boxType;
  Layout layout, perBox;
  SmallVector<uint32_t> corners;
  uint32_t buffers;
  int64_t pitch;
  SharedTile staging;
  RangeAttr range;
  /// The box's extents along the slice's axes.
  SmallVector<int32_t> extents;
  /// Whether the buffers may have been filled in another order, by another store or by this one's
  /// last boxes.
  bool mayFindOthers;
};

TileLowering::BoxWriter::BoxWriter(TileLowering &lowering, Operation *op, Value buffer,
                                   BoxesAttr plan)
    : lowering(lowering), builder(lowering.builder), op(op), buffer(buffer), plan(plan),
      type(getTileType(op->getOperand(0))),
      boxType(TileType::get(type.getContext(), plan.getExtents().asArrayRef(), type.getElement())),
      layout(getLayout(op->getOperand(0))), perBox(layout),
      corners(getBoxCorners(op->getOperand(0), plan)), buffers(plan.getBuffers()),
      pitch(getBoxPitch(type, plan)), range(getMark<ScratchMark>(op)),
      mayFindOthers(getBoxCount() % buffers != 0) {
  auto inBox = [&](uint32_t index) { return getBroadcastIndex(index, type, boxType); };
  llvm::erase_if(perBox.registers, [&](uint32_t index) { return inBox(index) == 0; });
  staging = {SharedLayout::getStaged(boxType).compose(type.getSize(), inBox), type.getScalarType(),
             nullptr};
  auto scatter = dyn_cast<ScatterOp>(op);
  llvm::append_range(
      extents, scatter ? matchExtents(type.getShape(), scatter.getBoxAttr(), boxType.getShape())
                       : SmallVector<int64_t>(boxType.getShape()));
  lowering.kernel.walk([&](Operation *other) {
    mayFindOthers |= other != op && getMark<ScratchMark>(other) == range;
  });
}

Value TileLowering::BoxWriter::toCoordinate(Value index, int64_t scale) {
  const Value near = lowering.make<arith::MinUIOp>(
      index, lowering.constant(kc::abi::max_mapped_extent / scale, 64));
  return lowering.make<arith::MulIOp>(lowering.resize(near, 32), lowering.constant(scale));
}

Value TileLowering::BoxWriter::getWarpStart(unsigned axis) {
  return lowering.combineForWarp(
      layout.transform([&](uint32_t index) { return type.getCoordinate(index, axis); }).threads);
}

TileLowering::BoxWriter::Boxes TileLowering::BoxWriter::getBoxes() {
  Boxes boxes;
  const Fragment &source = lowering.get(op->getOperand(0));
  for (const uint32_t round : llvm::seq(getBoxCount()))
    boxes.elements.push_back(Fragment::build(perBox, [&](uint32_t index) {
                               return source.at(index | corners[round]);
                             }).values);
  for (auto [axis, extent] : llvm::enumerate(getPiece(buffer))) {
    auto store = cast<StoreOp>(op);
    const Value piece =
        axis == 0 && !store.getRows().empty()
            ? lowering.resize(store.getRows()[0], 32)
            : lowering.make<arith::MulIOp>(lowering.resize(lowering.lowerIndex(buffer, axis), 32),
                                           lowering.constant(std::max(extent, 0)));
    const Value tile = lowering.make<arith::AddIOp>(
        piece, toCoordinate(store.getIndices()[axis], type.getExtents()[axis]));
    boxes.origin.push_back(lowering.make<arith::AddIOp>(tile, getWarpStart(axis)));
  }
  return boxes;
}

TileLowering::Values TileLowering::BoxWriter::getStart(const Boxes &boxes, uint32_t round) {
  const uint32_t corner = corners[round];
  Values start;
  for (auto [axis, origin] : llvm::enumerate(boxes.origin))
    start.push_back(
        lowering.make<arith::AddIOp>(origin, lowering.constant(type.getCoordinate(corner, axis))));
  // A scatter's boxes are aligned, so any of a box's elements tells where that starts.
  if (auto scatter = dyn_cast<ScatterOp>(op))
    for (auto [tile, extent] : llvm::zip(scatter.getIndices(), extents)) {
      const Value own = lowering.get(tile).at(getBroadcastIndex(corner, type, getTileType(tile)));
      start.push_back(lowering.make<arith::AndIOp>(
          toCoordinate(widenIndex(builder, own, getTileType(tile).getElement()), 1),
          lowering.constant(-extent)));
    }
  // A box of padding goes outside the tensor, so that all warps count their boxes alike.
  const uint32_t warps = getUnion(ArrayRef(layout.threads).drop_front(laneBits));
  for (auto [axis, extent] : llvm::enumerate(type.getExtents()))
    if (type.getCoordinate(corner | warps, axis) >= extent)
      start[0] = lowering.select(
          lowering.compare(arith::CmpIPredicate::slt, getWarpStart(axis),
                           lowering.constant(extent - type.getCoordinate(corner, axis))),
          start[0], lowering.constant(kc::abi::max_mapped_extent));
  return start;
}

void TileLowering::BoxWriter::drain(const Boxes &boxes, uint32_t first, uint32_t batch) {
  const uint32_t count = std::min(batch, getBoxCount() - first),
                 warpBits = layout.threads.size() - laneBits;
  Bases toWarp(laneBits, 0);
  llvm::append_range(toWarp, splitBits((1U << warpBits) - 1));
  const Value firstBuffer = lowering.make<arith::MulIOp>(
      lowering.combineForWarp(toWarp), lowering.constant(range.getBytes() >> warpBits));
  auto getBuffer = [&](uint32_t round) {
    return lowering.make<arith::AddIOp>(
        firstBuffer, lowering.constant(range.getBegin() + round % buffers * pitch));
  };
  // A shuffle keeps the addresses from being computed ahead of the loops, and taking registers
  // there.
  const llvm::SaveAndRestore late(lowering.thread, lowering.shuffle(lowering.thread, 0));

  simt::TensorWaitOp::create(builder, mayFindOthers && first == 0 ? 0 : buffers / batch - 1);
  simt::BarrierOp::create(builder, simt::CollectiveScope::warp);
  for (const uint32_t round : llvm::seq(first, first + count)) {
    staging.start = getBuffer(round);
    lowering.write(staging, {perBox, boxes.elements[round]});
  }
  simt::ProxyFenceOp::create(builder);
  simt::BarrierOp::create(builder, simt::CollectiveScope::warp);
  const TypeAttr adds = isa<ScatterOp>(op) ? TypeAttr::get(getNumberType(type)) : nullptr;
  lowering.when(simt::ElectOp::create(builder), {}, [&] {
    for (const uint32_t round : llvm::seq(first, first + count))
      simt::TensorStoreOp::create(builder, buffer, getStart(boxes, round), extents, lowering.array,
                                  lowering.resize(getBuffer(round), 64), round + 1 == first + count,
                                  adds);
    return Values();
  });
}

/// Keeps the boxes from `first` on in variables, and stores one in each iteration of the next
/// piece's loop. What that leaves goes before the next boxes do, or at the end.
void TileLowering::BoxWriter::drainLater(const Boxes &boxes, uint32_t first) {
  // Until the wait in that loop, the threads have nothing to do.
  simt::WarpgroupWaitOp slack;
  lowering.kernel.walk([&](simt::WarpgroupWaitOp wait) { slack = slack ? slack : wait; });
  const uint32_t perWord = 4 / type.getElementBytes();
  const Type word = builder.getI32Type();
  Values words;
  for (const ArrayRef<Value> elements : llvm::drop_begin(boxes.elements, first))
    for (size_t reg = 0; reg < elements.size(); reg += perWord)
      words.push_back(lowering.bitcast(lowering.pack(elements.slice(reg, perWord)), word));
  llvm::append_range(words, boxes.origin);
  // The last variable has the number of the next box.
  const auto next = static_cast<int64_t>(words.size());
  words.push_back(lowering.constant(first));

  auto pieces = op->getParentOfType<scf::ForOp>();
  Value variables;
  auto read = [&](int64_t number) -> Value {
    return simt::LoadOp::create(builder, word, variables, ValueRange(),
                                lowering.constant(4 * number, 64), 4);
  };
  auto write = [&](int64_t number, Value value) {
    simt::StoreOp::create(builder, value, variables, ValueRange(),
                          lowering.constant(4 * number, 64), 4);
  };
  auto drainIf = [&](arith::CmpIPredicate predicate) {
    const Type packed = perWord == 1 ? staging.scalar : VectorType::get(perWord, staging.scalar);
    Boxes kept{SmallVector<Values>(getBoxCount()), {}};
    int64_t number = 0;
    for (Values &elements : llvm::drop_begin(kept.elements, first))
      while (elements.size() < perBox.getRegisterCount())
        llvm::append_range(elements, lowering.unpack(lowering.bitcast(read(number++), packed)));
    while (number < next)
      kept.origin.push_back(read(number++));
    const Value due = read(next);
    lowering.when(
        lowering.compare(arith::CmpIPredicate::ult, due, lowering.constant(getBoxCount())), {},
        [&] {
          for (const uint32_t round : llvm::seq(first, getBoxCount()))
            lowering.when(lowering.compare(predicate, due, lowering.constant(round)), {}, [&] {
              drain(kept, round, 1);
              return Values();
            });
          write(next, lowering.make<arith::AddIOp>(due, lowering.constant(1)));
          return Values();
        });
  };
  {
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(pieces);
    variables = simt::LocalOp::create(
        builder,
        builder.getType<simt::BufferType>(simt::Memory::local, ArrayRef<int64_t>(), 4 * (next + 1)),
        "boxes", 4);
    write(next, lowering.constant(getBoxCount()));
    builder.setInsertionPoint(slack);
    drainIf(arith::CmpIPredicate::eq);
    builder.setInsertionPointAfter(pieces);
    drainIf(arith::CmpIPredicate::ule);
    // Ahead of the work on the sums, which needs the registers.
    builder.setInsertionPointAfter(pieces.getBody()->findAncestorOpInBlock(*slack));
    drainIf(arith::CmpIPredicate::ule);
    write(next, lowering.constant(getBoxCount()));
  }
  for (auto [number, value] : llvm::enumerate(words))
    write(static_cast<int64_t>(number), value);
}

void TileLowering::BoxWriter::drainAll(const Boxes &boxes) {
  const uint32_t count = getBoxCount();
  const bool defers = plan.getDeferred();
  addNote(lowering.kernel, Twine(isa<StoreOp>(op) ? "TMA stores '" : "TMA adds to '") +
                               getSlice(buffer).getSourceName() +
                               (defers ? "', partly during the next piece's products" : "'"));
  const uint32_t batch = buffers == count ? count : std::max(defers ? 1 : buffers / 2, 1U);
  for (uint32_t first = 0; first < (defers ? buffers : count); first += batch)
    drain(boxes, first, batch);
  if (defers)
    drainLater(boxes, buffers);
}

void TileLowering::BoxWriter::run() {
  const Boxes boxes = getBoxes();
  auto store = dyn_cast<StoreOp>(op);
  if (!store || store.getRows().empty())
    return drainAll(boxes);
  // The unit does not know where a group ends, so a warp that reaches past that stores for itself.
  const uint32_t own = getUnion(layout.registers) | layout.getLaneMask();
  const int64_t reach = std::min<int64_t>(type.getCoordinate(own, 0), type.getExtents()[0] - 1);
  const Value last = lowering.make<arith::AddIOp>(boxes.origin[0], lowering.constant(reach));
  lowering.either(
      lowering.compare(arith::CmpIPredicate::ult, last, lowering.resize(store.getRows()[1], 32)),
      [&] {
        drainAll(boxes);
        return Values();
      },
      [&] {
        lowering.storeFragment(store, lowering.get(store.getValue()), layout.sorted());
        return Values();
      });
}

void TileLowering::lowerBoxes(Operation *op, Value buffer, BoxesAttr boxes) {
  if (!scratch)
    return refuse(op);
  BoxWriter(*this, op, buffer, boxes).run();
}

} // namespace kernelc::tile
