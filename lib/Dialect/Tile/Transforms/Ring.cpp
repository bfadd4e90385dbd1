#include "Ring.h"

#include "kc/abi.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

class Ring::Emitter {
public:
  Emitter(Ring &ring, ImplicitLocOpBuilder &builder) : ring(ring), builder(builder) {}

  Value constant(int64_t value, unsigned width = 32) {
    return arith::ConstantIntOp::create(builder, value, width);
  }
  template <typename Op> Value make(Value a, Value b) { return builder.createOrFold<Op>(a, b); }
  Value get(Variable variable) {
    return simt::LoadOp::create(builder, builder.getI32Type(), ring.variables, ValueRange(),
                                constant(int64_t{4} * variable, 64), 4);
  }
  void set(Variable variable, Value value) {
    simt::StoreOp::create(builder, value, ring.variables, ValueRange(),
                          constant(int64_t{4} * variable, 64), 4);
  }
  /// The offset of one of a slot's barriers.
  Value getBarrier(Value slot, bool isFull) {
    return make<arith::AddIOp>(
        widen(make<arith::MulIOp>(slot, constant(barrierBytes))),
        constant(ring.firstBarrier + (isFull ? 0 : barrierBytes * ring.slots), 64));
  }

  /// Waits until the next slot is full or empty, moves on, and gives that slot.
  Value take(bool isFull);
  void release(int32_t keep);
  void fetch(FetchOp op);

private:
  Value widen(Value value) { return arith::ExtUIOp::create(builder, builder.getI64Type(), value); }
  Value narrow(Value wide) { return arith::TruncIOp::create(builder, builder.getI32Type(), wide); }
  Value compare(Predicate predicate, Value a, Value b) {
    return arith::CmpIOp::create(builder, predicate, a, b);
  }
  void enter(Value condition) {
    builder.setInsertionPointToStart(scf::IfOp::create(builder, condition).thenBlock());
  }

  Ring &ring;
  ImplicitLocOpBuilder &builder;
};

Value Ring::Emitter::take(bool isFull) {
  // The shuffle has ptxas compute the matrices' descriptors once for the warp.
  const Value position = isFull ? simt::ShuffleOp::create(builder, simt::ShuffleMode::index,
                                                          get(Position), constant(0))
                                : get(Position);
  const Value slot = make<arith::RemUIOp>(position, constant(ring.slots));
  // At first the producer finds each slot empty.
  const Value parity = arith::ExtUIOp::create(
      builder, builder.getI32Type(),
      compare(isFull ? Predicate::uge : Predicate::ult, position, constant(ring.slots)));
  simt::MBarrierWaitOp::create(builder, ring.barriers, getBarrier(slot, isFull), parity);
  set(Position, make<arith::RemUIOp>(make<arith::AddIOp>(position, constant(1)),
                                     constant(int64_t{2} * ring.slots)));
  return slot;
}

/// Each warp arrives once, at each block that writes to the slot.
void Ring::Emitter::release(int32_t keep) {
  const Value held = get(Held);
  set(Held, make<arith::MinSIOp>(held, constant(keep)));
  const Value behind = make<arith::SubIOp>(constant(ring.slots), held);
  const Value slot =
      make<arith::RemUIOp>(make<arith::AddIOp>(get(Position), behind), constant(ring.slots));
  const Value lane = make<arith::AndIOp>(simt::ThreadIdOp::create(builder, simt::Axis::x),
                                         constant(kc::abi::warp_size - 1));
  const Value blocks = ring.isMulticast ? simt::ClusterSizeOp::create(builder) : constant(1);
  // An arrival does not wait for the thread's own loads, which the TMA unit could then overtake.
  if (llvm::any_of(ring.array->getUsers(), llvm::IsaPred<simt::LoadOp, simt::LoadMatrixOp>))
    simt::ProxyFenceOp::create(builder);
  simt::BarrierOp::create(builder, simt::CollectiveScope::warp);
  enter(make<arith::AndIOp>(compare(Predicate::sgt, held, constant(keep)),
                            compare(Predicate::slt, lane, blocks)));
  simt::MBarrierArriveOp::create(builder, ring.barriers, getBarrier(slot, /*isFull=*/false),
                                 ring.isMulticast ? lane : Value(), Value());
}

void Ring::Emitter::fetch(FetchOp op) {
  const TileType type = op.getTile();
  SmallVector<Value> origin;
  for (auto [index, extent] : llvm::zip(op.getIndices(), type.getShape())) {
    const int64_t scale = op.getByElement() ? 1 : extent;
    const Value near =
        make<arith::MinSIOp>(make<arith::MaxSIOp>(index, constant(-extent / scale, 64)),
                             constant(kc::abi::max_mapped_extent / scale, 64));
    origin.push_back(make<arith::MulIOp>(narrow(near), constant(scale)));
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

  const Value slot = get(Filling);
  Value target = make<arith::AddIOp>(make<arith::MulIOp>(slot, constant(ring.slotBytes)),
                                     constant(op.getOffset()));
  auto copy = [&](uint32_t boxes, bool multicast) {
    for (const uint32_t number : llvm::seq(boxes)) {
      SmallVector<Value> start;
      for (auto [axis, first] : llvm::enumerate(origin))
        start.push_back(make<arith::AddIOp>(
            first, constant(type.getCoordinate(combineBases(others, number), axis))));
      simt::TensorLoadOp::create(builder, op.getBuffer(), start, box, op.getRing(),
                                 widen(make<arith::AddIOp>(target, constant(number * boxBytes))),
                                 ring.barriers, getBarrier(slot, /*isFull=*/true), multicast);
    }
  };
  const uint32_t boxes = 1U << others.size();
  if (!op.getMulticast())
    return copy(boxes, /*multicast=*/false);

  auto branch = scf::IfOp::create(
      builder, compare(Predicate::eq, simt::ClusterSizeOp::create(builder), constant(1)),
      /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.thenBlock());
  copy(boxes, /*multicast=*/false);
  builder.setInsertionPointToStart(branch.elseBlock());
  const Value rank =
      make<arith::AndIOp>(narrow(simt::BlockIdOp::create(builder, simt::Axis::x)), constant(1));
  const unsigned halved = type.getAxis(others.back());
  origin[halved] = make<arith::AddIOp>(
      origin[halved],
      make<arith::MulIOp>(rank, constant(type.getCoordinate(others.back(), halved))));
  target = make<arith::AddIOp>(target, make<arith::MulIOp>(rank, constant(boxes / 2 * boxBytes)));
  copy(boxes / 2, /*multicast=*/true);
}

Ring::Ring(simt::SharedOp array, RingNeeds needs)
    : array(array), needs(needs), slotBytes(array.getType().getBytes()),
      isMulticast(llvm::any_of(array->getUsers(), [](Operation *user) {
        auto fetch = dyn_cast<FetchOp>(user);
        return fetch && fetch.getMulticast();
      })) {}

void Ring::setSlots(int32_t count) {
  slots = count;
  array.getResult().setType(
      simt::BufferType::get(array.getContext(), simt::Memory::shared, slots * slotBytes, 1));
}

void Ring::start(ImplicitLocOpBuilder &builder, Value allBarriers, int64_t offset) {
  barriers = allBarriers;
  firstBarrier = offset;
  variables =
      simt::LocalOp::create(builder,
                            builder.getType<simt::BufferType>(
                                simt::Memory::local, ArrayRef<int64_t>(), 4 * VariableCount),
                            "ring", 4);
  Emitter emitter(*this, builder);
  for (const Variable variable : {Position, Held, Filling})
    emitter.set(variable, emitter.constant(0));
}

void Ring::initBarriers(ImplicitLocOpBuilder &builder, int64_t consumerWarps) {
  Emitter emitter(*this, builder);
  Value releases = emitter.constant(consumerWarps);
  if (isMulticast)
    releases = emitter.make<arith::MulIOp>(releases, simt::ClusterSizeOp::create(builder));
  for (const int32_t slot : llvm::seq(slots))
    for (const bool isFull : {true, false})
      simt::MBarrierInitOp::create(builder, barriers,
                                   emitter.getBarrier(emitter.constant(slot), isFull),
                                   isFull ? emitter.constant(1) : releases);
}

void Ring::lower() {
  for (Operation *op : llvm::to_vector(array->getUsers())) {
    if (!isa<ReserveOp, FetchOp, AcquireOp, ReleaseOp>(op))
      continue;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Emitter emitter(*this, builder);
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](ReserveOp reserve) {
          const Value slot = emitter.take(/*isFull=*/false);
          emitter.set(Filling, slot);
          simt::MBarrierArriveOp::create(builder, barriers,
                                         emitter.getBarrier(slot, /*isFull=*/true), Value(),
                                         emitter.constant(reserve.getBytes()));
        })
        .Case([&](FetchOp fetch) { emitter.fetch(fetch); })
        .Case([&](AcquireOp acquire) {
          acquire.replaceAllUsesWith(emitter.make<arith::MulIOp>(emitter.take(/*isFull=*/true),
                                                                 emitter.constant(slotBytes)));
          emitter.set(Held, emitter.make<arith::AddIOp>(emitter.get(Held), emitter.constant(1)));
        })
        .Case([&](ReleaseOp release) { emitter.release(static_cast<int32_t>(release.getKeep())); });
    op->erase();
  }
  array->removeAttr(ringAttrName);
}

/// A block must not end while the other one may still arrive at its barriers.
void Ring::drain(ImplicitLocOpBuilder &builder) {
  for (int32_t slot = 0; isMulticast && slot < slots; ++slot)
    Emitter(*this, builder).take(/*isFull=*/false);
}

} // namespace kernelc::tile
