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
  for (const Value tile : await.getSums()) {
    const Values own = getElements(tile);
    for (const uint32_t reg : getLayout(tile).getUsedRegisters(getTileType(tile)))
      sums.push_back(own[reg]);
  }
  const Values done = awaitProducts(await.getPending(), sums, await.getPinned());
  // Any barrier that is to protect these must come after the wait.
  for (const Value tile : await.getReads())
    touchStaged(tile);
  ArrayRef<Value> rest = done;
  for (const Value tile : await.getResults()) {
    Fragment fragment{getLayout(tile), {}};
    fragment.values.assign(fragment.layout.getRegisterCount(), rest.front());
    for (const uint32_t reg : fragment.layout.getUsedRegisters(getTileType(tile)))
      fragment.values[reg] = rest.consume_front();
    define(tile, std::move(fragment));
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

  for (const unsigned side : llvm::seq(held ? 1U : 0U, 2U)) {
    const Factor &factor = factors[side];
    places[side] = getShared(factor.tile);
    matrices[side] = factor.getMatrixLayout(places[side].layout);
    Bases warpgroups(sum.layout.threads.size(), 0);
    for (const size_t bit :
         llvm::seq<size_t>(llvm::Log2_32(simt::warpgroupThreads), warpgroups.size()))
      warpgroups[bit] = places[side].layout.getDistance(factor.project(sum.layout.threads[bit]));
    const Value offset = make<arith::AddIOp>(combineForWarp(warpgroups), places[side].start);
    addresses[side] = simt::MatrixAddressOp::create(builder, array, resize(offset, 64));
  }

  const uint32_t lowerRows = result.getIndex(result.getRank() - 2, 8);
  const SmallVector<uint32_t> used = sum.layout.getUsedRegisters(result);
  for (ArrayRef<uint32_t> rest = used; !rest.empty();) {
    // An op's columns of padding are its last, and are left out.
    const uint32_t reg = rest.front();
    const size_t count = rest.take_while([&](uint32_t each) { return each < reg + perOp; }).size();
    rest = rest.drop_front(count);
    const SmallVector<Type> types(count, result.getScalarType());
    const uint32_t corner = sum.layout.getIndex(reg);
    std::array<Values, 2> operands;
    for (uint32_t k = 0; k < factors[0].getDepth(); k += step) {
      for (auto [side, factor] : llvm::enumerate(factors)) {
        const uint32_t first = factor.project(corner) | factor.getInnerIndex(k);
        if (addresses[side]) {
          operands[side].push_back(make<arith::AddIOp>(
              addresses[side],
              constant(places[side].layout.getDistance(first) / simt::matrixAddressBytes)));
        } else if (held) {
          for (const uint32_t half : {0U, factor.getInnerIndex(step / 2)})
            for (const uint32_t rows : {0U, factor.project(lowerRows)})
              operands[side].push_back(packWord(factor, *held, first | half | rows));
        }
      }
    }
    const MutableArrayRef<Value> own = MutableArrayRef(sum.values).slice(reg, count);
    const bool isApart = addsApart(mma);
    Values results = simt::WarpgroupMmaOp::create(
                         builder, types, factors[0].getFormat(), operands[0], matrices[0],
                         factors[1].getFormat(), operands[1], matrices[1],
                         isZero(mma.getSum()) || isApart ? ValueRange() : ValueRange(own),
                         addsApart(mma) || rest.empty())
                         .getResults();
    if (addsApart(mma))
      results = awaitProducts(0, results);
    for (auto [total, value] : llvm::zip(own, results))
      total = isApart ? make<arith::AddFOp>(total, value) : value;
  }
  if (!mma.getAsync() && !addsApart(mma)) {
    const Values running(llvm::map_range(used, [&](uint32_t reg) { return sum.values[reg]; }));
    for (auto [reg, done] : llvm::zip(used, awaitProducts(0, running)))
      sum.values[reg] = done;
  }
  return sum;
}

} // namespace kernelc::tile
