#include "Places.h"

#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

TileLowering::Places::Places(TileLowering &lowering, Value buffer, ValueRange indices,
                             TileType type, const Layout &layout, RunAttr run, uint32_t vector)
    : lowering(lowering), tiles(indices), type(type), layout(layout), run(run), vector(vector) {
  for (const unsigned axis : llvm::seq(indices.size()))
    extents.push_back(simt::ExtentOp::create(lowering.builder, buffer, axis));
}

TileLowering::Values TileLowering::Places::getIndices(uint32_t index) const {
  const uint32_t inRun = areAligned() ? index & (vector - 1) : 0;
  Values indices;
  for (const Value tile : tiles) {
    const Value own =
        lowering.get(tile).at(getBroadcastIndex(index - inRun, type, getTileType(tile)));
    indices.push_back(widenIndex(lowering.builder, own, getTileType(tile).getElement()));
  }
  indices.back() = lowering.make<arith::AddIOp>(indices.back(), lowering.constant(inRun, 64));
  return indices;
}

Value TileLowering::Places::containsRow(uint32_t index, ValueRange indices) const {
  Value inside = lowering.isInside(type, layout, index);
  for (auto [each, extent] : llvm::zip(indices.drop_back(), extents))
    inside = lowering.make<arith::AndIOp>(lowering.compare(Predicate::ult, each, extent), inside);
  return inside;
}

Value TileLowering::Places::contains(uint32_t index) const {
  const Values indices = getIndices(index);
  return lowering.make<arith::AndIOp>(
      lowering.compare(Predicate::ult, indices.back(), extents.back()),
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
  const Value left = lowering.make<arith::MinUIOp>(
      lowering.make<arith::SubIOp>(extents.back(), indices.back()), lowering.constant(vector, 64));
  const Value inRow =
      lowering.select(lowering.compare(Predicate::ult, indices.back(), extents.back()),
                      lowering.resize(left, 32), lowering.constant(0));
  return lowering.select(containsRow(index, indices), inRow, lowering.constant(0));
}

Value TileLowering::Places::isWhole(uint32_t index) const {
  const Values indices = getIndices(index);
  const Value end =
      lowering.make<arith::AndIOp>(extents.back(), lowering.constant(-int64_t{vector}, 64));
  return lowering.make<arith::AndIOp>(
      lowering.make<arith::AndIOp>(lowering.compare(Predicate::ult, indices.back(), end),
                                   isRun(index)),
      containsRow(index, indices));
}

Value TileLowering::Places::haveTails() const {
  return lowering.compare(
      Predicate::ne,
      lowering.make<arith::AndIOp>(extents.back(), lowering.constant(vector - 1, 64)),
      lowering.constant(0, 64));
}

} // namespace kernelc::tile
