// Matrix products on Hopper's warpgroups.

#include "Lowering.h"

#include <bit>

using namespace mlir;

namespace kernelc::tile {

TileLowering::Values TileLowering::awaitProducts(uint32_t pending, ValueRange sums, bool pinned) {
  return simt::WarpgroupWaitOp::create(builder, sums.getTypes(), pending, sums, pinned)
      .getResults();
}

void TileLowering::lowerAwait(AwaitOp await) {
  Values sums;
  for (const Value tile : await.getSums())
    llvm::append_range(sums, getElements(tile));
  const Values done = awaitProducts(await.getPending(), sums, await.getPinned());
  // Any barrier that is to protect these must come after the wait.
  for (const Value tile : await.getReads())
    touchStaged(tile);
  ArrayRef<Value> rest = done;
  for (const Value tile : await.getResults()) {
    const Layout layout = getLayout(tile);
    define(tile, {layout, Values(rest.take_front(layout.getRegisterCount()))});
    rest = rest.drop_front(layout.getRegisterCount());
  }
}

/// The sum's first register bits span 64 rows and some columns, which one op computes. The others
/// count those ops.
Fragment TileLowering::lowerOnWarpgroups(MmaOp mma, Fragment sum) {
  const std::array<Factor, 2> factors{Factor(mma, true), Factor(mma, false)};
  const TileType result = mma.getType();
  const uint32_t step = factors[0].getStep();
  // Half as wide, a sum that is added apart leaves registers for the whole.
  const uint32_t mostColumns = simt::maxWarpgroupColumns / (addsApart(mma) ? 2 : 1);
  const uint32_t columns =
      8U << std::countr_one((getUnion(sum.layout.registers) &
                             result.getIndex(result.getRank() - 1, mostColumns - 1)) >>
                            3);
  const uint32_t perOp = columns / 2;

  std::optional<Fragment> held;
  if (!isShared(mma.getA()))
    held = get(mma.getA());
  std::array<SharedTile, 2> places;
  std::array<simt::MatrixLayoutAttr, 2> matrices;
  std::array<Value, 2> addresses;
  auto getDistance = [&](unsigned side, uint32_t index) {
    uint32_t bytes = 0;
    for (const uint32_t bit : splitBits(index))
      bytes += std::bit_floor(places[side].layout.getOffset(bit));
    return bytes;
  };
  for (const unsigned side : llvm::seq(held ? 1U : 0U, 2U)) {
    const Factor &factor = factors[side];
    places[side] = getShared(factor.tile);
    matrices[side] = factor.getMatrixLayout(places[side].layout);
    Bases warpgroups(sum.layout.threads.size(), 0);
    for (const size_t bit :
         llvm::seq<size_t>(llvm::Log2_32(simt::warpgroupThreads), warpgroups.size()))
      warpgroups[bit] = getDistance(side, factor.project(sum.layout.threads[bit]));
    const Value offset = make<arith::AddIOp>(combineForWarp(warpgroups), places[side].start);
    addresses[side] = simt::MatrixAddressOp::create(builder, array, resize(offset, 64));
  }

  const uint32_t lowerRows = result.getIndex(result.getRank() - 2, 8);
  const SmallVector<Type> types(perOp, result.getScalarType());
  for (uint32_t reg = 0; reg < sum.values.size(); reg += perOp) {
    const uint32_t corner = sum.layout.getIndex(reg);
    std::array<Values, 2> operands;
    for (uint32_t k = 0; k < factors[0].getDepth(); k += step) {
      for (auto [side, factor] : llvm::enumerate(factors)) {
        const uint32_t first = factor.project(corner) | factor.getInnerIndex(k);
        if (addresses[side]) {
          operands[side].push_back(make<arith::AddIOp>(
              addresses[side], constant(getDistance(side, first) / simt::matrixAddressBytes)));
        } else if (held) {
          for (const uint32_t half : {0U, factor.getInnerIndex(step / 2)})
            for (const uint32_t rows : {0U, factor.project(lowerRows)})
              operands[side].push_back(packWord(factor, *held, first | half | rows));
        }
      }
    }
    const MutableArrayRef<Value> own = MutableArrayRef(sum.values).slice(reg, perOp);
    const bool isApart = addsApart(mma);
    Values results = simt::WarpgroupMmaOp::create(
                         builder, types, factors[0].getFormat(), operands[0], matrices[0],
                         factors[1].getFormat(), operands[1], matrices[1],
                         isZero(mma.getSum()) || isApart ? ValueRange() : ValueRange(own),
                         addsApart(mma) || reg + perOp == sum.values.size())
                         .getResults();
    if (addsApart(mma))
      results = awaitProducts(0, results);
    for (auto [total, value] : llvm::zip(own, results))
      total = isApart ? make<arith::AddFOp>(total, value) : value;
  }
  if (!mma.getAsync() && !addsApart(mma))
    sum.values = awaitProducts(0, sum.values);
  return sum;
}

} // namespace kernelc::tile
