// How broadcasts and views renumber elements. Each is linear in the bits of the index.

#include "kernelc/Dialect/Tile/IR/Tile.h"

using namespace mlir;

namespace kernelc::tile {

TileType getDomain(MapOp map) {
  return TileType::get(map.getContext(), map.getShape(), Element::boolean);
}

uint32_t getBroadcastIndex(uint32_t index, TileType from, TileType to) {
  uint32_t result = 0;
  for (const unsigned axis : llvm::seq(to.getRank()))
    result |= to.getIndex(axis, from.getCoordinate(index, axis + from.getRank() - to.getRank()));
  return result;
}

uint32_t getReducedIndex(ReduceOp reduce, uint32_t index) {
  return getBroadcastIndex(index, getTileType(reduce.getOperand(0)),
                           getTileType(reduce.getResult(0)));
}

uint32_t getSourceIndex(Operation *view, uint32_t index) {
  auto permute = dyn_cast<PermuteOp>(view);
  if (!permute)
    return index;
  uint32_t result = 0;
  for (auto [axis, sourceAxis] : llvm::enumerate(permute.getOrder()))
    result |= permute.getSource().getType().getIndex(sourceAxis,
                                                     permute.getType().getCoordinate(index, axis));
  return result;
}

uint32_t getResultIndex(Operation *view, uint32_t index) {
  auto permute = dyn_cast<PermuteOp>(view);
  if (!permute)
    return index;
  uint32_t result = 0;
  for (auto [axis, sourceAxis] : llvm::enumerate(permute.getOrder()))
    result |= permute.getType().getIndex(
        axis, permute.getSource().getType().getCoordinate(index, sourceAxis));
  return result;
}

Value getViewSource(Value tile) {
  while (isView(tile.getDefiningOp()))
    tile = tile.getDefiningOp()->getOperand(0);
  return tile;
}

} // namespace kernelc::tile
