// Matrix products on Hopper's warpgroups.

#include "Factor.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/IR/Matchers.h"

#include <bit>

using namespace mlir;

namespace kernelc::tile {

/// A tile that does not lie as the instructions want it is written anew, with rows along the inner
/// axis.
SharedTile TileLowering::stageForWarpgroups(const Factor &factor) {
  const TileType type = factor.type;
  if (getMatrixLayout(SharedLayout::getStagedView(factor.tile), type, factor.inner)) {
    awaitStaged(factor.tile);
    return stage(factor.tile);
  }
  const unsigned outer = 2 * type.getRank() - 3 - factor.inner;
  const int64_t batches = type.getSize() / type.getShape()[outer] / factor.getDepth();
  const auto byRows = TileType::get(
      type.getContext(), {batches, type.getShape()[outer], factor.getDepth()}, type.getElement());
  const SharedLayout target =
      SharedLayout::getStaged(byRows).compose(type.getSize(), [&](uint32_t index) {
        const uint32_t inMatrix = type.getAxisMask(outer) | type.getAxisMask(factor.inner);
        return (index & ~inMatrix) | byRows.getIndex(1, type.getCoordinate(index, outer)) |
               byRows.getIndex(2, type.getCoordinate(index, factor.inner));
      });

  // Where it is free to, a thread reads words along one axis and writes 16 bytes along the other.
  Layout from = layouts.get(factor.tile);
  const uint32_t own = type.getIndex(outer, factor.getPerWord() - 1) |
                       factor.getInnerIndex(4 * factor.getPerWord() - 1);
  const Bases rest = splitBits((type.getSize() - 1) & ~own);
  if (!layouts.getAnchor(factor.tile) && rest.size() >= layouts.getThreadBits()) {
    from = {splitBits(own), Bases(ArrayRef(rest).take_front(layouts.getThreadBits()))};
    llvm::append_range(from.registers, ArrayRef(rest).drop_front(layouts.getThreadBits()));
  }
  SharedTile place = spill(factor.tile, from, target);
  TouchOp::create(builder, place.buffer, /*writes=*/false);
  return place;
}

TileLowering::Values TileLowering::awaitProducts(uint32_t pending, ValueRange sums) {
  return simt::WarpgroupWaitOp::create(builder, sums.getTypes(), pending, sums).getResults();
}

void TileLowering::lowerAwait(AwaitOp await) {
  Values sums;
  for (const Value tile : await.getSums()) {
    const Fragment sum = get(tile, layouts.get(tile));
    llvm::append_range(sums, Fragment::build(layouts.get(tile), [&](uint32_t index) {
                               return sum.at(index);
                             }).values);
  }
  const Values done = awaitProducts(await.getPending(), sums);
  if (!done.empty())
    done.front().getDefiningOp<simt::WarpgroupWaitOp>().setPinned(
        simt::hasMark<simt::PinnedMark>(await));
  ArrayRef<Value> rest = done;
  for (const Value tile : await.getResults()) {
    const Layout layout = layouts.get(tile);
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
  if (!isReadInPlace(mma, /*isLeft=*/true))
    held = get(mma.getA(), factors[0].getWholeLayout(sum.layout));
  std::array<SharedTile, 2> places;
  std::array<simt::MatrixLayoutAttr, 2> matrices;
  std::array<Value, 2> starts;
  auto getDistance = [&](unsigned side, uint32_t index) {
    uint32_t bytes = 0;
    for (const uint32_t bit : splitBits(index))
      bytes += std::bit_floor(places[side].layout.getOffset(bit));
    return bytes;
  };
  for (const unsigned side : llvm::seq(held ? 1U : 0U, 2U)) {
    const Factor &factor = factors[side];
    places[side] = stageForWarpgroups(factor);
    matrices[side] = getMatrixLayout(places[side].layout, factor.type, factor.inner);
    Bases warpgroups(sum.layout.threads.size(), 0);
    for (const size_t bit :
         llvm::seq<size_t>(llvm::Log2_32(simt::warpgroupThreads), warpgroups.size()))
      warpgroups[bit] = getDistance(side, factor.project(sum.layout.threads[bit]));
    Value offset = combineForWarp(warpgroups);
    if (places[side].start)
      offset = make<arith::AddIOp>(offset, places[side].start);
    starts[side] = simt::MatrixAddressOp::create(builder, places[side].buffer, resize(offset, 64));
  }

  const uint32_t lowerRows = result.getIndex(result.getRank() - 2, 8);
  const SmallVector<Type> types(perOp, result.getScalarType());
  for (uint32_t reg = 0; reg < sum.values.size(); reg += perOp) {
    const uint32_t corner = sum.layout.getIndex(reg);
    std::array<Values, 2> operands;
    for (uint32_t k = 0; k < factors[0].getDepth(); k += step) {
      for (auto [side, factor] : llvm::enumerate(factors)) {
        const uint32_t first = factor.project(corner) | factor.getInnerIndex(k);
        if (starts[side]) {
          operands[side].push_back(make<arith::AddIOp>(
              starts[side], constant(getDistance(side, first) / simt::matrixAddressBytes)));
        } else if (held) {
          for (const uint32_t half : {0U, factor.getInnerIndex(step / 2)})
            for (const uint32_t rows : {0U, factor.project(lowerRows)})
              operands[side].push_back(packWord(factor, *held, first | half | rows));
        }
      }
    }
    const MutableArrayRef<Value> own = MutableArrayRef(sum.values).slice(reg, perOp);
    const bool isZero = llvm::all_of(own, [](Value value) {
      return matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat());
    });
    const bool isApart = addsApart(mma) && !isZero;
    Values results =
        simt::WarpgroupMmaOp::create(builder, types, factors[0].getFormat(), operands[0],
                                     matrices[0], factors[1].getFormat(), operands[1], matrices[1],
                                     isZero || isApart ? ValueRange() : ValueRange(own),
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
