// Copies from a slice to a channel's slot.

#include "Places.h"
#include "Window.h"

#include "kc/abi.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

Value TileLowering::getOrigin(FetchOp fetch, unsigned axis) {
  const int64_t extent = fetch.getTile().getExtents()[axis];
  const int64_t scale = fetch.getByElement() ? 1 : extent;
  const Value near = make<arith::MinSIOp>(
      make<arith::MaxSIOp>(fetch.getIndices()[axis], constant(-extent / scale, 64)),
      constant(kc::abi::max_mapped_extent / scale, 64));
  return make<arith::MulIOp>(resize(near, 32), constant(scale));
}

void TileLowering::fetchByTMA(FetchOp fetch) {
  const Edge edge = std::exchange(plannedEdges[fetch], {});
  const TileType type = fetch.getTile();
  const Values origin(llvm::map_range(llvm::seq(type.getRank()),
                                      [&](unsigned axis) { return getOrigin(fetch, axis); }));
  const FetchedBoxes boxes(type);
  const SharedLayout layout = SharedLayout::getStaged(type);
  const ChannelOp channel = getChannel(fetch.getChannel());
  const Value target = getSlotStart(channel, fetch.getSlot(), fetch.getOffset());
  const Value barrier = getBarrier(channel, fetch.getSlot(), /*isFull=*/true);
  auto copyBox = [&](uint32_t corner, bool multicast) {
    Values start;
    for (auto [axis, base] : llvm::enumerate(origin))
      start.push_back(make<arith::AddIOp>(base, constant(type.getCoordinate(corner, axis))));
    simt::TensorLoadOp::create(
        builder, fetch.getBuffer(), start, boxes.extents, array,
        resize(make<arith::AddIOp>(target, constant(layout.getDistance(corner))), 64), barriers,
        barrier, edge.isCut, multicast);
    return Values();
  };
  auto copy = [&](bool multicast) {
    for (const uint32_t corner : boxes.corners)
      if (const int64_t number = type.getCoordinate(corner, edge.axis) / boxes.extents[edge.axis];
          edge.boxes && number > 0)
        when(compare(Predicate::ult, constant(number), edge.boxes), {},
             [&] { return copyBox(corner, multicast); });
      else
        copyBox(corner, multicast);
    return Values();
  };
  if (!fetch.getMulticast())
    return (void)copy(/*multicast=*/false);

  // The blocks of a pair take turns.
  const Value block = resize(simt::BlockIdOp::create(builder, simt::Axis::x), 32);
  const Value turn = make<arith::AndIOp>(make<arith::XOrIOp>(block, fetch.getSlot()), constant(1));
  either(
      compare(Predicate::eq, simt::ClusterSizeOp::create(builder), constant(1)),
      [&] { return copy(/*multicast=*/false); },
      [&] {
        return when(compare(Predicate::eq, turn, constant(0)), {},
                    [&] { return copy(/*multicast=*/true); });
      });
}

void TileLowering::fetchByThreads(FetchOp fetch) {
  const TileType type = fetch.getTile();
  const Value buffer = fetch.getBuffer();
  const uint32_t vector = getWidestCopy(buffer, type, fetch.getRunAttr());
  const uint32_t elementBytes = type.getElementBytes();
  const Layout layout = (fetch.getRun() ? getGatherLayout : getCopyLayout)(
      type, vector, fetch.getFetcher().getThreads());
  const SharedTile target{
      SharedLayout::getStaged(type), type.getScalarType(),
      getSlotStart(getChannel(fetch.getChannel()), fetch.getSlot(), fetch.getOffset())};
  const Bases threads(llvm::map_range(
      layout.threads, [&](uint32_t basis) { return target.layout.getOffset(basis); }));

  auto copyAll = [&](const auto &source, function_ref<Value(uint32_t)> isRun) {
    const Value threadPart = combineAtRunTime(threads, thread), pad = zero(target.scalar);
    for (uint32_t reg = 0; reg < layout.getRegisterCount(); reg += vector) {
      const uint32_t index = layout.getIndex(reg);
      const Value offset =
          getOffset(target, threadPart, getUnion(threads), target.layout.getOffset(index));
      auto copyRun = [&] {
        simt::AsyncCopyOp::create(
            builder, make<arith::MulIOp>(source.countInside(index), constant(elementBytes)), buffer,
            source.getIndices(index), array, offset, vector * elementBytes);
        return Values();
      };
      either(isRun(index), copyRun, [&] {
        Values elements;
        for (const uint32_t each : llvm::seq(index, index + vector))
          llvm::append_range(elements, when(source.contains(each), pad, [&] {
                               return Values{
                                   loadAt(buffer, source.getIndices(each), target.scalar)};
                             }));
        simt::StoreOp::create(builder, pack(elements), array, offset, constant(0, 64),
                              vector * elementBytes);
        // The arrival that follows waits only for asynchronous copies.
        simt::FenceOp::create(builder, LLVM::AtomicOrdering::acq_rel, simt::Scope::block);
        return Values();
      });
    }
    return Values();
  };
  when(lacksBits(layout.getCopyMask()), {}, [&] {
    if (fetch.getRun()) {
      const Places places(*this, buffer, fetch.getIndices(), type, layout, fetch.getRunAttr(),
                          vector);
      return copyAll(places, [&](uint32_t index) { return places.isRun(index); });
    }
    const Window window(*this, buffer, fetch.getIndices(), /*rows=*/{}, fetch.getByElement(), type,
                        layout, vector);
    return copyAll(window, [&](uint32_t index) -> Value {
      if (vector == 1 || getSlice(buffer).getAligned())
        return window.areVectorsAligned();
      return make<arith::AndIOp>(
          simt::IsAlignedRunOp::create(builder, buffer, window.getIndices(index), constant(0, 64),
                                       vector * elementBytes, /*dense=*/true),
          window.areVectorsAligned());
    });
  });
}

} // namespace kernelc::tile
