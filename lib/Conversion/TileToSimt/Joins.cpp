// How the blocks that share a run bring their results together. Both ways take them in the order of
// the blocks, and so give the same bits each time.

#include "Lowering.h"

#include "kc/abi.h"

using namespace mlir;

namespace kernelc::tile {

/// A warp needs only the same warp of each other block, since all have the same layout.
void TileLowering::lowerJoinShares(JoinSharesOp join) {
  Values sums;
  for (const Value tile : join.getSums()) {
    const Values elements = getElements(tile);
    for (const uint32_t reg : getLayout(tile).getUsedRegisters(getTileType(tile)))
      sums.push_back(elements[reg]);
  }
  const int64_t warps = kernel.getBlockThreads().value_or(0) / kc::abi::warp_size;
  const Value own = make<arith::AddIOp>(
      make<arith::MulIOp>(resize(simt::BlockIdOp::create(builder, simt::Axis::x), 32),
                          constant(warps)),
      make<arith::ShRUIOp>(thread, constant(laneBits)));
  when(make<arith::XOrIOp>(join.getFinishes(), constant(1, 1)), {}, [&] {
    simt::SendSumsOp::create(builder, own, sums);
    return Values();
  });
  const Value pitch = make<arith::MulIOp>(join.getPitch(), constant(warps));
  auto receive = [&](OpBuilder &, Location, Value number, ValueRange carried) {
    const Value back = make<arith::SubIOp>(join.getEarlier(), number);
    const Value record = make<arith::SubIOp>(own, make<arith::MulIOp>(back, pitch));
    scf::YieldOp::create(
        builder,
        simt::ReceiveSumsOp::create(builder, carried.getTypes(), record, carried).getResults());
  };
  auto receipts = scf::ForOp::create(builder, constant(0),
                                     select(join.getFinishes(), join.getEarlier(), constant(0)),
                                     constant(1), sums, receive);
  ValueRange totals = receipts.getResults();
  for (auto [tile, result] : llvm::zip(join.getSums(), join.getResults())) {
    Fragment fragment{getLayout(tile), getElements(tile)};
    for (const uint32_t reg : fragment.layout.getUsedRegisters(getTileType(tile)))
      fragment.values[reg] = *std::exchange(totals, totals.drop_front()).begin();
    define(result, std::move(fragment));
  }
}

void TileLowering::lowerJoinBlocks(JoinBlocksOp join) {
  const Layout layout = getLayout(join.getOperand(0));
  Fragments parts = getOperands(join);
  SmallVector<SharedTile> places;
  for (auto [tile, part] : llvm::zip(join.getTiles(), parts)) {
    const TileType type = getTileType(tile);
    const SharedLayout shared =
        SharedLayout::getExchange(layout, layout, type.getSize() - 1, type.getElementBytes());
    const RangeAttr range = takeScratch(shared.bytes);
    if (hasRefused)
      return;
    touch(range, /*writes=*/true);
    write(places.emplace_back(SharedTile{shared, type.getScalarType(), constant(range.getBegin())}),
          part);
  }
  simt::BarrierOp::create(builder, simt::CollectiveScope::cluster);

  auto readFrom = [&](Value rank) {
    Values elements;
    for (SharedTile place : places) {
      place.block = rank;
      const Fragment theirs = read(place, layout);
      for (const uint32_t reg : llvm::seq(layout.getRegisterCount()))
        elements.push_back(theirs.at(layout.getIndex(reg)));
    }
    return elements;
  };
  const int32_t blocks = getClusterBlocks(kernel);
  const uint32_t each = layout.getRegisterCount();
  auto fold = [&](Values totals, ValueRange others) {
    for (const uint32_t reg : llvm::seq(each)) {
      auto pick = [&](ValueRange all) {
        return Values(llvm::map_range(llvm::seq(parts.size()),
                                      [&](size_t tile) { return all[tile * each + reg]; }));
      };
      for (auto [tile, value] :
           llvm::enumerate(combine(join, layout, layout.getIndex(reg), pick(totals), pick(others))))
        totals[tile * each + reg] = value;
    }
    return totals;
  };
  Values totals;
  for (const Fragment &part : parts)
    llvm::append_range(totals, part.values);
  auto foldInTurn = [&](Values first) {
    for (const int32_t other : llvm::seq(1, blocks))
      first = fold(first, readFrom(constant(other)));
    return first;
  };
  // A loop keeps the loads of large sums from piling up.
  auto foldInLoop = [&] {
    return Values(scf::ForOp::create(builder, constant(1), constant(blocks), constant(1), totals,
                                     [&](OpBuilder &, Location, Value other, ValueRange carried) {
                                       scf::YieldOp::create(builder,
                                                            fold(carried, readFrom(other)));
                                     })
                      .getResults());
  };
  if (join.getForFirst()) {
    constexpr size_t mostInFlight = 64;
    const Value rank = make<arith::RemUIOp>(
        resize(simt::BlockIdOp::create(builder, simt::Axis::x), 32), constant(blocks));
    totals = when(compare(arith::CmpIPredicate::eq, rank, constant(0)), totals, [&] {
      return totals.size() * (blocks - 1) <= mostInFlight ? foldInTurn(totals) : foldInLoop();
    });
  } else {
    totals = foldInTurn(readFrom(constant(0)));
  }
  // Until another barrier, a block may neither come here again nor end. The next join has one.
  if (llvm::none_of(llvm::make_range(std::next(join->getIterator()), join->getBlock()->end()),
                    llvm::IsaPred<JoinBlocksOp>))
    simt::BarrierOp::create(builder, simt::CollectiveScope::cluster);
  for (auto [number, result] : llvm::enumerate(join.getResults()))
    define(result, {layout, Values(ArrayRef(totals).slice(number * each, each))});
}

} // namespace kernelc::tile
