#include "Places.h"

#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

TileLowering::Places::Places(TileLowering &lowering, Value buffer, ValueRange indices,
                             TileType type, const Layout &layout, RunAttr run, uint32_t vector)
    : lowering(lowering), tiles(indices), type(type), layout(layout), run(run), vector(vector),
      areRead(cast<simt::BufferType>(buffer.getType()).isReadOnly()) {
  stretch = areAligned() ? vector : 1;
  // A narrower index could wrap within so many.
  if (vector == 1 && run && getTileType(indices.back()).getElementBytes() >= 4)
    stretch = std::max(run.getMultiple(), 1U);
  for (const unsigned axis : llvm::seq(indices.size())) {
    const Value extent = simt::ExtentOp::create(lowering.builder, buffer, axis);
    // Without their sign, the negative indices start here.
    extents.push_back(isNarrow(axis) ? lowering.make<arith::MinUIOp>(
                                           extent, lowering.constant(int64_t{1} << 31, 64))
                                     : extent);
  }
}

bool TileLowering::Places::isNarrow(size_t axis) const {
  const Element element = getTileType(tiles[axis]).getElement();
  const bool isInRun = axis + 1 == tiles.size() && run && run.getLength() > 1;
  return areRead && !isInRun && element >= Element::i8 && element < Element::i64;
}

Value TileLowering::Places::isBelow(size_t axis, Value index, Value bound) const {
  const unsigned width = isNarrow(axis) ? 32 : 64;
  return lowering.compare(Predicate::ult, lowering.resize(index, width),
                          lowering.resize(bound, width));
}

TileLowering::Values TileLowering::Places::getIndices(uint32_t index) const {
  const uint32_t inRun = index & (stretch - 1);
  Values indices;
  for (auto [axis, tile] : llvm::enumerate(tiles)) {
    const Value own =
        lowering.get(tile).at(getBroadcastIndex(index - inRun, type, getTileType(tile)));
    const Value wide = widenIndex(lowering.builder, own, getTileType(tile).getElement());
    indices.push_back(isNarrow(axis) ? lowering.resize(lowering.resize(wide, 32), 64) : wide);
  }
  indices.back() = lowering.make<arith::AddIOp>(indices.back(), lowering.constant(inRun, 64));
  return indices;
}

Value TileLowering::Places::containsRow(uint32_t index, ValueRange indices) const {
  Value inside = lowering.isInside(type, layout, index);
  for (auto [axis, each] : llvm::enumerate(indices.drop_back()))
    inside = lowering.make<arith::AndIOp>(isBelow(axis, each, extents[axis]), inside);
  return inside;
}

Value TileLowering::Places::containsInStretch(uint32_t index) const {
  const uint32_t first = index & -stretch;
  const Values indices = getIndices(first);
  const Value left = lowering.make<arith::MinUIOp>(
      lowering.make<arith::SubIOp>(extents.back(), indices.back()), lowering.constant(stretch, 64));
  const Value room =
      lowering.select(containsAlone(first), lowering.resize(left, 32), lowering.constant(0));
  // As in `Window::withOwnGuards`.
  return lowering.compare(Predicate::slt, lowering.constant(index - first),
                          simt::OpaqueOp::create(lowering.builder, room));
}

Value TileLowering::Places::contains(uint32_t index) const {
  const bool isOneOfSeveral = vector == 1 && (getUnion(layout.registers) & (stretch - 1)) != 0;
  return isOneOfSeveral ? containsInStretch(index) : containsAlone(index);
}

Value TileLowering::Places::containsAlone(uint32_t index) const {
  const Values indices = getIndices(index);
  return lowering.make<arith::AndIOp>(isBelow(indices.size() - 1, indices.back(), extents.back()),
                                      containsRow(index, indices));
}

Value TileLowering::Places::isRun(uint32_t index) const {
  if (areAligned())
    return lowering.constant(1, 1);
  auto getLast = [&](uint32_t each) {
    return lowering.get(tiles.back())
        .at(getBroadcastIndex(index + each, type, getTileType(tiles.back())));
  };
  const Value first = getLast(0);
  const unsigned width = first.getType().getIntOrFloatBitWidth();
  Value holds = lowering.compare(
      Predicate::eq, lowering.make<arith::AndIOp>(first, lowering.constant(vector - 1, width)),
      lowering.constant(0, width));
  for (uint32_t each = 1; each < vector && run.getMultiple() == 0; ++each)
    holds = lowering.make<arith::AndIOp>(
        holds,
        lowering.compare(Predicate::eq, getLast(each),
                         lowering.make<arith::AddIOp>(first, lowering.constant(each, width))));
  return holds;
}

Value TileLowering::Places::countInside(uint32_t index) const {
  const Values indices = getIndices(index);
  // What depends on the column alone comes first, since many rows share it.
  // In this form it is all or nothing where the kernel requires rows of whole vectors, which makes
  // an asynchronous copy one instruction for seven.
  const Value column = indices.back(), end = getEndOfVectors();
  const Value tail = lowering.select(lowering.compare(Predicate::eq, column, end),
                                     lowering.resize(getTailLength(), 32), lowering.constant(0));
  const Value inRow = lowering.select(lowering.compare(Predicate::ult, column, end),
                                      lowering.constant(vector), tail);

  return lowering.select(containsRow(index, indices), inRow, lowering.constant(0));
}

Value TileLowering::Places::isWhole(uint32_t index) const {
  if (vector == 1)
    return contains(index);
  const Values indices = getIndices(index);
  return lowering.make<arith::AndIOp>(
      lowering.make<arith::AndIOp>(isBelow(indices.size() - 1, indices.back(), getEndOfVectors()),
                                   isRun(index)),
      containsRow(index, indices));
}

Value TileLowering::Places::haveTails() const {
  return lowering.compare(Predicate::ne, getTailLength(), lowering.constant(0, 64));
}

Value TileLowering::Places::getEndOfVectors() const {
  return lowering.make<arith::AndIOp>(extents.back(), lowering.constant(-int64_t{vector}, 64));
}

Value TileLowering::Places::getTailLength() const {
  return lowering.make<arith::AndIOp>(extents.back(), lowering.constant(vector - 1, 64));
}

} // namespace kernelc::tile
