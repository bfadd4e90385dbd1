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
                           run ? run.getLength() : type.getGranule(type.getRank() - 1));
}

uint32_t getWidestCopy(Value buffer, TileType type, RunAttr run) {
  return std::max(getWidestAccess(buffer, type, run), 4 / type.getElementBytes());
}

Layout getCopyLayout(TileType type, uint32_t vector, uint32_t threads) {
  return Layout::deal(type.getSize() - 1, vector, llvm::Log2_32(threads));
}

Layout getGatherLayout(TileType type, uint32_t vector, uint32_t threads) {
  constexpr uint32_t lineBytes = 128;
  const uint32_t lines =
      type.getAxisMask(type.getRank() - 1) & -(lineBytes / type.getElementBytes());
  Layout layout = Layout::deal((type.getSize() - 1) & ~lines, vector, llvm::Log2_32(threads));
  if (layout.getCopyMask() != 0)
    return getCopyLayout(type, vector, threads);
  llvm::append_range(layout.registers, splitBits(lines));
  return layout.sorted();
}

bool staysInWarps(const Layout &from, const Layout &to) {
  const ArrayRef<uint32_t> warps = ArrayRef(from.threads).drop_front(laneBits);
  return warps == ArrayRef(to.threads).drop_front(laneBits) && !llvm::is_contained(warps, 0U);
}

bool liesInPiece(Value output, ValueRange indices, TileType type) {
  const ArrayRef<int32_t> piece = getPiece(output);
  for (auto [index, extent, whole] : llvm::zip(indices, type.getExtents(), piece)) {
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

FetchedBoxes::FetchedBoxes(TileType type) : extents(type.getRank(), 1) {
  const unsigned elementBytes = type.getElementBytes();
  extents.back() = std::min<int64_t>(type.getShape().back(), simt::maxBoxRowBytes / elementBytes);
  for (const unsigned axis : llvm::reverse(llvm::seq(type.getRank() - 1))) {
    const int64_t extent = type.getExtents()[axis];
    extents[axis] = std::min<int64_t>(extent, simt::maxBoxExtent);
    // Eight rows are a period of the swizzle.
    while (extent % extents[axis] != 0)
      extents[axis] -= 8;
    if (extents[axis] != type.getShape()[axis])
      break;
  }
  corners = {0};
  for (auto [axis, step] : llvm::enumerate(extents)) {
    const size_t known = corners.size();
    for (int64_t first = step; first < type.getExtents()[axis]; first += step)
      for (const size_t each : llvm::seq(known))
        corners.push_back(corners[each] | type.getIndex(axis, first));
  }
  bytes = int64_t{elementBytes} * llvm::product_of(extents);
  const SharedLayout layout = SharedLayout::getStaged(type);
  llvm::sort(corners,
             [&](uint32_t a, uint32_t b) { return layout.getDistance(a) < layout.getDistance(b); });
  span = layout.getDistance(corners.back()) + bytes;
}

SmallVector<uint32_t> getBoxCorners(Value tile, BoxesAttr boxes) {
  const TileType type = getTileType(tile);
  uint32_t mask = getUnion(getLayout(tile).registers);
  for (auto [axis, extent] : llvm::enumerate(boxes.getExtents().asArrayRef()))
    mask &= ~type.getIndex(axis, extent - 1);
  const Layout rounds{splitBits(mask), {}};
  return llvm::map_to_vector(rounds.getUsedRegisters(type),
                             [&](uint32_t round) { return rounds.getIndex(round); });
}

int64_t getBoxPitch(TileType type, BoxesAttr boxes) {
  return std::max<int64_t>(type.getElementBytes() *
                               llvm::product_of(boxes.getExtents().asArrayRef()),
                           simt::swizzlePeriod);
}

} // namespace kernelc::tile
