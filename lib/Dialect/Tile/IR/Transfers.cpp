#include "kernelc/Dialect/Tile/IR/Transfers.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kernelc::tile {

uint32_t getWidestAccess(Value buffer, TileType type, RunAttr run) {
  if (!getSlice(buffer).getAligned())
    return 1;
  return std::min<int64_t>(kc::abi::vector_bytes / type.getElementBytes(),
                           run ? run.getLength() : type.getShape().back());
}

uint32_t getWidestCopy(Value buffer, TileType type, RunAttr run) {
  return std::max(getWidestAccess(buffer, type, run), 4 / type.getElementBytes());
}

Layout getCopyLayout(TileType type, uint32_t vector, uint32_t threads) {
  return Layout::deal(type.getSize() - 1, vector, llvm::Log2_32(threads));
}

bool staysInWarps(const Layout &from, const Layout &to) {
  const ArrayRef<uint32_t> warps = ArrayRef(from.threads).drop_front(laneBits);
  return warps == ArrayRef(to.threads).drop_front(laneBits) && !llvm::is_contained(warps, 0U);
}

bool liesInPiece(Value output, ValueRange indices, TileType type) {
  const ArrayRef<int32_t> piece = getPiece(output);
  for (auto [index, extent, whole] : llvm::zip(indices, type.getShape(), piece)) {
    const int64_t position = getConstantIntValue(index).value_or(-1);
    if (whole != kc::abi::whole_axis && (position < 0 || position >= whole / extent))
      return false;
  }
  return std::max<int64_t>(piece.back(), 0) * type.getElementBytes() % kc::abi::vector_bytes == 0;
}

SmallVector<int64_t> matchExtents(ArrayRef<int64_t> from, ArrayRef<int64_t> to,
                                  ArrayRef<int64_t> extents) {
  SmallVector<int64_t> matched;
  size_t axis = 0;
  for (const int64_t extent : to) {
    while (extent > 1 && from[axis] == 1)
      ++axis;
    matched.push_back(extent > 1 ? extents[axis++] : 1);
  }
  return matched;
}

Bases getBoxBits(Value tile, BoxesAttr boxes) {
  const TileType type = getTileType(tile);
  uint32_t mask = getUnion(getLayout(tile).registers);
  for (auto [axis, extent] : llvm::enumerate(boxes.getExtents().asArrayRef()))
    mask &= ~type.getIndex(axis, extent - 1);
  return splitBits(mask);
}

int64_t getBoxPitch(TileType type, BoxesAttr boxes) {
  return std::max<int64_t>(type.getElementBytes() *
                               llvm::product_of(boxes.getExtents().asArrayRef()),
                           simt::swizzlePeriod);
}

} // namespace kernelc::tile
