// Copies from a slice to a channel's slot.

#include "Places.h"
#include "Window.h"

#include "kc/abi.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

void TileLowering::fetchByTMA(FetchOp op) {
  const TileType type = op.getTile();
  SmallVector<Value> origin;
  for (auto [index, extent] : llvm::zip(op.getIndices(), type.getShape())) {
    const int64_t scale = op.getByElement() ? 1 : extent;
    const Value near =
        make<arith::MinSIOp>(make<arith::MaxSIOp>(index, constant(-extent / scale, 64)),
                             constant(kc::abi::max_mapped_extent / scale, 64));
    origin.push_back(make<arith::MulIOp>(resize(near, 32), constant(scale)));
  }

  // A box is the longest start of the tile's order in shared memory that the hardware can copy.
  const Bases order = SharedLayout::getStagedOrder(type);
  SmallVector<int32_t> box(type.getRank(), 1);
  size_t boxBits = 0;
  for (; boxBits + (op.getMulticast() ? 1 : 0) < order.size(); ++boxBits) {
    const unsigned axis = type.getAxis(order[boxBits]);
    const int32_t most = axis + 1 == type.getRank()
                             ? simt::maxBoxRowBytes / static_cast<int32_t>(type.getElementBytes())
                             : simt::maxBoxExtent;
    if (box[axis] == most)
      break;
    box[axis] *= 2;
  }
  const ArrayRef<uint32_t> others = ArrayRef(order).drop_front(boxBits);
  const int64_t boxBytes = int64_t{type.getElementBytes()} << boxBits;

  const ChannelOp channel = getChannel(op.getChannel());
  Value target = getSlotStart(channel, op.getSlot(), op.getOffset());
  auto copy = [&](uint32_t boxes, bool multicast) {
    for (const uint32_t number : llvm::seq(boxes)) {
      SmallVector<Value> start;
      for (auto [axis, first] : llvm::enumerate(origin))
        start.push_back(make<arith::AddIOp>(
            first, constant(type.getCoordinate(combineBases(others, number), axis))));
      simt::TensorLoadOp::create(
          builder, op.getBuffer(), start, box, array,
          resize(make<arith::AddIOp>(target, constant(number * boxBytes)), 64), barriers,
          getBarrier(channel, op.getSlot(), /*isFull=*/true), multicast);
    }
  };
  const uint32_t boxes = 1U << others.size();
  if (!op.getMulticast())
    return copy(boxes, /*multicast=*/false);

  const OpBuilder::InsertionGuard guard(builder);
  auto branch = scf::IfOp::create(
      builder, compare(Predicate::eq, simt::ClusterSizeOp::create(builder), constant(1)),
      /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.thenBlock());
  copy(boxes, /*multicast=*/false);
  builder.setInsertionPointToStart(branch.elseBlock());
  const Value rank =
      make<arith::AndIOp>(resize(simt::BlockIdOp::create(builder, simt::Axis::x), 32), constant(1));
  const unsigned halved = type.getAxis(others.back());
  origin[halved] = make<arith::AddIOp>(
      origin[halved],
      make<arith::MulIOp>(rank, constant(type.getCoordinate(others.back(), halved))));
  target = make<arith::AddIOp>(target, make<arith::MulIOp>(rank, constant(boxes / 2 * boxBytes)));
  copy(boxes / 2, /*multicast=*/true);
}

void TileLowering::fetchByThreads(FetchOp fetch) {
  const TileType type = fetch.getTile();
  const Value buffer = fetch.getBuffer();
  const uint32_t vector = getWidestCopy(buffer, type, fetch.getRunAttr());
  const uint32_t elementBytes = type.getElementBytes();
  const Layout layout = getCopyLayout(type, vector, fetch.getFetcher().getThreads());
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
      const Places places(*this, buffer, fetch.getIndices(), type, fetch.getRunAttr(), vector);
      return copyAll(places, [&](uint32_t index) { return places.isRun(index); });
    }
    const Window window(*this, buffer, fetch.getIndices(), fetch.getByElement(), type, layout,
                        vector);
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
