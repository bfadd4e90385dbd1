// Fetches of a tile that overhangs its tensor. The TMA unit takes several times as long for the
// zeros as for rows that other blocks load too.
//
// Where a loop does not move the tile along an axis, the part outside stays the same. Once each
// slot has had its zeros there, the loader leaves that part out. That is right as long as nothing
// else writes those bytes of the slots, so the loop must have the channel's only reservation.
//
// With small tiles the loader's own instructions set the pace, so this adds no loop to them.

#include "Lowering.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

/// One of the tile's last two axes on which `loop` keeps it still. Along the last it must have
/// several boxes, which can be skipped. Along the other it must have one, which can be cut short.
static std::optional<unsigned> findStillAxis(FetchOp fetch, scf::ForOp loop) {
  const TileType type = fetch.getTile();
  const FetchedBoxes boxes(type);
  const unsigned last = type.getRank() - 1, rows = std::max(last, 1U) - 1;
  if (llvm::product_of(ArrayRef(boxes.extents).take_front(rows)) > 1)
    return std::nullopt;
  for (const unsigned axis : llvm::seq_inclusive(rows, last)) {
    const Value index = fetch.getIndices()[axis];
    const int64_t extent = type.getExtents()[axis];
    if (loop.isDefinedOutsideOfLoop(index) && !matchPattern(index, m_Constant()) && extent > 1 &&
        (axis == last ? boxes.extents[axis] < extent : boxes.extents[axis] == extent))
      return axis;
  }
  return std::nullopt;
}

void TileLowering::findReservesForEdges(RolesOp roles, Region &role) {
  reservesForEdges.clear();
  // Beside copiers or a scout, the loader lacks the registers.
  if (roleThreads != 1 || roles.getRoles().size() > 2)
    return;
  DenseMap<Value, SmallVector<ReserveOp, 1>> byChannel;
  role.walk([&](ReserveOp reserve) { byChannel[reserve.getChannel()].push_back(reserve); });
  for (const auto &reserves : llvm::make_second_range(byChannel))
    if (reserves.size() == 1)
      reservesForEdges.insert(reserves.front());
}

/// Gives the bytes that `fetch` leaves out if the slots `haveZeros`.
Value TileLowering::planEdge(FetchOp fetch, unsigned axis, Value haveZeros) {
  const TileType type = fetch.getTile();
  const FetchedBoxes boxes(type);
  const int64_t width = boxes.extents[axis], extent = type.getExtents()[axis];
  const Value length = resize(simt::ExtentOp::create(builder, fetch.getBuffer(), axis), 32);
  // The limits of `getOrigin` keep this within 32 bits.
  const Value inside = make<arith::SubIOp>(length, getOrigin(fetch, axis));
  Edge &edge = plannedEdges[fetch] = {.axis = axis};
  if (axis + 1 == type.getRank()) {
    const int64_t all = llvm::divideCeilSigned(extent, width);
    const Value needed = make<arith::DivUIOp>(
        make<arith::AddIOp>(make<arith::MaxSIOp>(inside, constant(1)), constant(width - 1)),
        constant(width));
    edge.boxes = select(haveZeros, make<arith::MinUIOp>(needed, constant(all)), constant(all));
    return make<arith::MulIOp>(make<arith::SubIOp>(constant(all), edge.boxes),
                               constant(boxes.getTotalBytes() / all));
  }
  const Value one = constant(1);
  const Value rest = make<arith::AddIOp>(
      make<arith::RemUIOp>(make<arith::SubIOp>(length, one), constant(width)), one);
  edge.isCut = make<arith::AndIOp>(haveZeros, compare(Predicate::sle, inside, rest));
  return select(edge.isCut,
                make<arith::MulIOp>(make<arith::SubIOp>(constant(width), rest),
                                    constant(boxes.getTotalBytes() / width)),
                constant(0));
}

Value TileLowering::planEdges(ReserveOp reserve, int64_t bytes) {
  Value total = constant(bytes);
  auto loop = dyn_cast<scf::ForOp>(reserve->getParentOp());
  if (!loop || !reservesForEdges.contains(reserve))
    return total;

  const Value lower = loop.getLowerBound();
  const Value slots = constant(getChannel(reserve.getChannel()).getSlots(),
                               lower.getType().getIntOrFloatBitWidth());
  const Value haveZeros =
      compare(Predicate::uge, make<arith::SubIOp>(loop.getInductionVar(), lower),
              make<arith::MulIOp>(slots, loop.getStep()));
  for (FetchOp fetch : loop.getBody()->getOps<FetchOp>())
    if (fetch.getSlot() == reserve.getSlot() && fetch.getFetcher().isTMA())
      if (const std::optional<unsigned> axis = findStillAxis(fetch, loop))
        total = make<arith::SubIOp>(total, planEdge(fetch, *axis, haveZeros));
  return total;
}

} // namespace kernelc::tile
