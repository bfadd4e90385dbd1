// Fetches of a tile that lies mostly outside its tensor. The TMA unit takes several times as long
// for the zeros as for rows that other blocks load too.
//
// Where a loop does not move the tile along an axis, the part outside stays the same. Once each
// slot has had its zeros there, the loader copies only the strips that have elements. That is right
// as long as nothing else writes those bytes of the slots, so the loop must have the channel's only
// reservation.

#include "Lowering.h"

#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

/// Cuts the tile into strips along one of its last two axes, on which `loop` keeps it still.
static std::optional<Strips> findStrips(FetchOp fetch, scf::ForOp loop) {
  const TileType type = fetch.getTile();
  const FetchedBoxes boxes(type);
  const SharedLayout layout = SharedLayout::getStaged(type);
  const unsigned last = type.getRank() - 1;
  for (const unsigned axis : llvm::seq(std::max(last, 1U) - 1, last + 1)) {
    const Value index = fetch.getIndices()[axis];
    const int64_t extent = type.getExtents()[axis];
    const int32_t width = axis == last                      ? boxes.extents[axis]
                          : extent % 32 == 0 && extent > 64 ? 32
                                                            : 16;
    if (!loop.isDefinedOutsideOfLoop(index) || matchPattern(index, m_Constant()) ||
        extent % width != 0 || extent < 2 * width ||
        llvm::any_of(
            ArrayRef(boxes.extents).take_front(std::max(last, 1U) - 1),
            [](int32_t each) { return each > 1; }))
      continue;
    auto getDistance = [&](int64_t strip) -> int64_t {
      return layout.getDistance(type.getIndex(axis, strip * width));
    };
    if (!llvm::all_of(llvm::seq(extent / width),
                      [&](int64_t strip) { return getDistance(strip) == strip * getDistance(1); }))
      continue;
    Strips strips{.axis = axis, .box = boxes.extents, .distance = getDistance(1)};
    strips.box[axis] = width;
    strips.corners = llvm::filter_to_vector(
        boxes.corners, [&](uint32_t corner) { return type.getCoordinate(corner, axis) == 0; });
    return strips;
  }
  return std::nullopt;
}

void TileLowering::findReservesForStrips(RolesOp roles, Region &role) {
  reservesForStrips.clear();
  // Beside copiers or a scout, the loader lacks the registers.
  if (roleThreads != 1 || roles.getRoles().size() > 2)
    return;
  DenseMap<Value, SmallVector<ReserveOp, 1>> byChannel;
  role.walk([&](ReserveOp reserve) { byChannel[reserve.getChannel()].push_back(reserve); });
  for (const auto &reserves : llvm::make_second_range(byChannel))
    if (reserves.size() == 1)
      reservesForStrips.insert(reserves.front());
}

Value TileLowering::planStrips(ReserveOp reserve, int64_t bytes) {
  Value total = constant(bytes);
  auto loop = dyn_cast<scf::ForOp>(reserve->getParentOp());
  if (!loop || !reservesForStrips.contains(reserve))
    return total;

  const Value lower = loop.getLowerBound();
  const Value slots = constant(getChannel(reserve.getChannel()).getSlots(),
                               lower.getType().getIntOrFloatBitWidth());
  const Value haveZeros =
      compare(Predicate::uge, make<arith::SubIOp>(loop.getInductionVar(), lower),
              make<arith::MulIOp>(slots, loop.getStep()));
  for (Operation &op : *loop.getBody()) {
    auto fetch = dyn_cast<FetchOp>(op);
    if (!fetch || fetch.getSlot() != reserve.getSlot() || !fetch.getFetcher().isTMA())
      continue;
    std::optional<Strips> strips = findStrips(fetch, loop);
    if (!strips)
      continue;
    const TileType type = fetch.getTile();
    const int64_t extent = type.getExtents()[strips->axis], width = strips->box[strips->axis];
    const Value inside = make<arith::SubIOp>(
        resize(simt::ExtentOp::create(builder, fetch.getBuffer(), strips->axis), 32),
        getOrigin(fetch, strips->axis));
    strips->count = make<arith::DivUIOp>(
        make<arith::AddIOp>(make<arith::MaxSIOp>(inside, constant(0)), constant(width - 1)),
        constant(width));
    // Strips are never multicast, so a pair of blocks gains only from fewer.
    const int64_t all = extent / width, most = fetch.getMulticast() ? all / 2 : all * 3 / 4;
    strips->applies =
        make<arith::AndIOp>(haveZeros, compare(Predicate::ule, strips->count, constant(most)));
    const Value spared = make<arith::MulIOp>(make<arith::SubIOp>(constant(all), strips->count),
                                             constant(FetchedBoxes(type).getTotalBytes() / all));
    total = make<arith::SubIOp>(total, select(strips->applies, spared, constant(0)));
    plannedStrips[fetch] = std::move(*strips);
  }
  return total;
}

void TileLowering::fetchStrips(FetchOp fetch, const Strips &strips) {
  const TileType type = fetch.getTile();
  const SharedLayout layout = SharedLayout::getStaged(type);
  const ChannelOp channel = getChannel(fetch.getChannel());
  auto copy = [&](OpBuilder &, Location, Value strip, ValueRange) {
    const Value target =
        make<arith::AddIOp>(getSlotStart(channel, fetch.getSlot(), fetch.getOffset()),
                            make<arith::MulIOp>(strip, constant(strips.distance)));
    for (const uint32_t corner : strips.corners) {
      Values start;
      for (const unsigned axis : llvm::seq(type.getRank()))
        start.push_back(make<arith::AddIOp>(
            getOrigin(fetch, axis), axis == strips.axis
                                        ? make<arith::MulIOp>(strip, constant(strips.box[axis]))
                                        : constant(type.getCoordinate(corner, axis))));
      simt::TensorLoadOp::create(
          builder, fetch.getBuffer(), start, strips.box, array,
          resize(make<arith::AddIOp>(target, constant(layout.getDistance(corner))), 64), barriers,
          getBarrier(channel, fetch.getSlot(), /*isFull=*/true), /*multicast=*/false);
    }
    scf::YieldOp::create(builder);
  };
  simt::setUnrollHint(
      scf::ForOp::create(builder, constant(0), strips.count, constant(1), ValueRange(), copy), 1);
}

} // namespace kernelc::tile
