// Channels between roles, as mbarriers. Each thread keeps its own position in a channel. That
// counts through the slots twice, once with each parity of their barriers.

#include "Lowering.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

class TileLowering::Channel {
public:
  /// `Held` counts a consumer's slots.
  enum Variable : std::uint8_t { Position, Held, VariableCount };

  Channel(TileLowering &lowering, ChannelOp op)
      : lowering(lowering), builder(lowering.builder), op(op), slots(op.getSlots()) {}

  Value get(Variable variable) {
    return simt::LoadOp::create(builder, builder.getI32Type(), lowering.channels[op].first,
                                ValueRange(), lowering.constant(int64_t{4} * variable, 64), 4);
  }
  void set(Variable variable, Value value) {
    simt::StoreOp::create(builder, value, lowering.channels[op].first, ValueRange(),
                          lowering.constant(int64_t{4} * variable, 64), 4);
  }
  void initBarriers(RolesOp roles);
  void spoilPadding();
  /// Waits until the next slot is full or empty, moves on, and gives that slot.
  Value take(bool isFull);
  /// Waits until the other block of a pair, if there is one, has released every slot.
  void awaitOtherBlock();
  void release(ReleaseOp release);
  void send(Value slot, ValueRange scalars);
  Values receive(Value slot, TypeRange types);

private:
  /// Tells ptxas that the warp agrees on `value`.
  Value share(Value value) {
    return lowering.roleThreads == 1 ? value : lowering.shuffle(value, 0, simt::ShuffleMode::index);
  }
  /// Where a slot's scalar lies among the barriers. They follow the channel's two rows of those.
  Value getMessage(Value slot, size_t number) {
    return lowering.make<arith::AddIOp>(
        lowering.getBarrier(op, slot, /*isFull=*/true),
        lowering.constant(static_cast<int64_t>((2 + number) * sizeof(uint64_t)) * slots, 64));
  }
  /// The remainder of a `value` below twice the `period`. A division would delay the next product.
  Value wrap(Value value, int64_t period) {
    if (llvm::isPowerOf2_64(period))
      return lowering.make<arith::AndIOp>(value, lowering.constant(period - 1));
    return lowering.make<arith::MinUIOp>(
        value, lowering.make<arith::SubIOp>(value, lowering.constant(period)));
  }

  TileLowering &lowering;
  ImplicitLocOpBuilder &builder;
  ChannelOp op;
  int64_t slots;
};

Value TileLowering::getSlotStart(ChannelOp channel, Value slot, int64_t offset) {
  return make<arith::AddIOp>(
      make<arith::MulIOp>(slot, constant(static_cast<int64_t>(channel.getSlotBytes()))),
      constant(getMark<ScratchMark>(channel).getBegin() + offset));
}

Value TileLowering::getBarrier(ChannelOp channel, Value slot, bool isFull) {
  return make<arith::AddIOp>(
      resize(make<arith::MulIOp>(slot, constant(sizeof(uint64_t))), 64),
      constant(channels[channel].second +
                   (isFull ? 0 : int64_t{sizeof(uint64_t)} * channel.getSlots()),
               64));
}

void TileLowering::Channel::initBarriers(RolesOp roles) {
  const Value fills =
      lowering.constant(op.countCopiers() + (op.usesTMA() || op.isScouted() ? 1 : 0));
  int64_t warps = 0;
  for (auto [role, threads] : llvm::zip(roles.getRoles(), roles.getThreads()))
    if (role.getRegionNumber() == 0 || llvm::any_of(op->getUsers(), [&](Operation *user) {
          return isa<ReleaseOp>(user) && role.isAncestor(user->getParentRegion());
        }))
      warps += llvm::divideCeilSigned(threads, kc::abi::warp_size);
  Value releases = lowering.constant(warps);
  if (op.usesMulticast())
    releases = lowering.make<arith::MulIOp>(releases, simt::ClusterSizeOp::create(builder));
  for (const int64_t slot : llvm::seq(slots))
    for (const bool isFull : {true, false})
      simt::MBarrierInitOp::create(builder, lowering.barriers,
                                   lowering.getBarrier(op, lowering.constant(slot), isFull),
                                   isFull ? fills : releases);
}

/// The TMA unit leaves a tile's padding unwritten, and the sanitizer would object to its being
/// read.
void TileLowering::Channel::spoilPadding() {
  if (!lowering.kernel.getSanitized() || llvm::none_of(op->getUsers(), [](Operation *user) {
        auto fetch = dyn_cast<FetchOp>(user);
        return fetch && fetch.getTile().isPadded();
      }))
    return;
  const RangeAttr range = getMark<ScratchMark>(op);
  scf::ForOp::create(builder, lowering.constant(range.getBegin(), 64),
                     lowering.constant(range.getBegin() + range.getBytes(), 64),
                     lowering.constant(8, 64), ValueRange(),
                     [&](OpBuilder &, Location, Value offset, ValueRange) {
                       simt::StoreOp::create(builder, lowering.constant(-1, 64), lowering.array,
                                             offset, lowering.constant(0, 64), 8);
                       scf::YieldOp::create(builder);
                     });
  simt::ProxyFenceOp::create(builder);
}

Value TileLowering::Channel::take(bool isFull) {
  // The shuffle has ptxas compute the matrices' descriptors once for the warp.
  const Value position = isFull ? share(get(Position)) : get(Position);
  const Value slot = wrap(position, slots);
  // At first the loaders find each slot empty.
  const Value parity = lowering.resize(lowering.compare(isFull ? Predicate::uge : Predicate::ult,
                                                        position, lowering.constant(slots)),
                                       32);
  simt::MBarrierWaitOp::create(builder, lowering.barriers, lowering.getBarrier(op, slot, isFull),
                               parity);
  set(Position, wrap(lowering.make<arith::AddIOp>(position, lowering.constant(1)), 2 * slots));
  return slot;
}

void TileLowering::Channel::awaitOtherBlock() {
  const Value others =
      lowering.make<arith::SubIOp>(simt::ClusterSizeOp::create(builder), lowering.constant(1));
  simt::setUnrollHint(
      scf::ForOp::create(builder, lowering.constant(0),
                         lowering.make<arith::MulIOp>(others, lowering.constant(slots)),
                         lowering.constant(1), ValueRange(),
                         [&](OpBuilder &, Location, Value, ValueRange) {
                           take(/*isFull=*/false);
                           scf::YieldOp::create(builder);
                         }),
      1);
}

void TileLowering::Channel::send(Value slot, ValueRange scalars) {
  for (auto [number, scalar] : llvm::enumerate(scalars)) {
    const Value stored = scalar.getType().isInteger(1) ? lowering.resize(scalar, 32) : scalar;
    simt::StoreOp::create(builder, stored, lowering.barriers, getMessage(slot, number),
                          lowering.constant(0, 64), simt::getStoredBytes(stored.getType()));
  }
}

TileLowering::Values TileLowering::Channel::receive(Value slot, TypeRange types) {
  Values scalars;
  for (auto [number, type] : llvm::enumerate(types)) {
    const Type stored = type.isInteger(1) ? builder.getI32Type() : type;
    const Value loaded =
        simt::LoadOp::create(builder, stored, lowering.barriers, getMessage(slot, number),
                             lowering.constant(0, 64), simt::getStoredBytes(stored));

    scalars.push_back(
        type.isInteger() ? lowering.resize(share(loaded), type.getIntOrFloatBitWidth()) : loaded);
  }
  return scalars;
}

/// Each warp arrives once, at each block that writes to the slot.
void TileLowering::Channel::release(ReleaseOp release) {
  const Value held = get(Held);
  const Value isDue = lowering.compare(Predicate::sgt, held, lowering.constant(release.getKeep()));
  set(Held, lowering.make<arith::SubIOp>(held, lowering.resize(isDue, 32)));
  const Value behind = lowering.make<arith::SubIOp>(lowering.constant(slots), held);
  const Value slot = wrap(lowering.make<arith::AddIOp>(wrap(get(Position), slots), behind), slots);
  const bool isAlone = lowering.roleThreads == 1;
  const Value lane = lowering.make<arith::AndIOp>(
      lowering.thread, lowering.constant(isAlone ? 0 : kc::abi::warp_size - 1));
  const bool isShared = op.usesMulticast();
  const Value blocks = isShared ? simt::ClusterSizeOp::create(builder) : lowering.constant(1);
  // An arrival does not wait for the thread's own loads, which the TMA unit could then overtake.
  if (release.getFences())
    simt::ProxyFenceOp::create(builder);
  if (!isAlone)
    simt::BarrierOp::create(builder, simt::CollectiveScope::warp);
  lowering.when(lowering.make<arith::AndIOp>(isDue, lowering.compare(Predicate::slt, lane, blocks)),
                {}, [&] {
                  simt::MBarrierArriveOp::create(builder, lowering.barriers,
                                                 lowering.getBarrier(op, slot, /*isFull=*/false),
                                                 isShared ? lane : Value(), Value());
                  return Values();
                });
}

void TileLowering::asLeader(function_ref<void()> body) {
  if (roleThreads == 1)
    return body();
  const Value warp = combineForWarp(splitBits(roleThreads - 1));
  when(compare(Predicate::eq, warp, constant(0)), {}, [&] {
    return when(simt::ElectOp::create(builder), {}, [&] {
      body();
      return Values();
    });
  });
}

void TileLowering::lowerChannelOp(Operation *op, ChannelOp owner) {
  if (!channels.contains(owner))
    return refuse(op);
  Channel channel(*this, owner);
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ReserveOp reserve) {
        const Value bytes = reserve.getBytes() ? planEdges(reserve, *reserve.getBytes()) : Value();
        const Value slot = channel.take(/*isFull=*/false);
        reserve.replaceAllUsesWith(slot);
        if (bytes)
          asLeader([&] {
            channel.send(slot, reserve.getSent());
            simt::MBarrierArriveOp::create(
                builder, barriers, getBarrier(owner, slot, /*isFull=*/true), Value(), bytes);
          });
      })
      .Case([&](CommitOp commit) {
        simt::AsyncArriveOp::create(builder, barriers,
                                    getBarrier(owner, commit.getSlot(), /*isFull=*/true));
      })
      .Case([&](AcquireOp acquire) {
        const Value slot = channel.take(/*isFull=*/true);
        acquire.getSlot().replaceAllUsesWith(slot);
        acquire.getReceived().replaceAllUsesWith(
            channel.receive(slot, acquire.getReceived().getTypes()));
        channel.set(Channel::Held, make<arith::AddIOp>(channel.get(Channel::Held), constant(1)));
        if (acquire.getFences())
          simt::ProxyFenceOp::create(builder);
      })
      .Case([&](ReleaseOp release) { channel.release(release); });
}

void TileLowering::lowerRoles(RolesOp roles) {
  const auto all = llvm::to_vector(kernel.getOps<ChannelOp>());
  int64_t bytes = 0;
  for (const ChannelOp channel : all) {
    const Value variables = simt::LocalOp::create(
        builder,
        builder.getType<simt::BufferType>(simt::Memory::local, ArrayRef<int64_t>(),
                                          4 * Channel::VariableCount),
        "channel", 4);
    channels[channel] = {variables, std::exchange(bytes, bytes + getBarrierBytes(channel))};
    for (const Channel::Variable variable : {Channel::Position, Channel::Held})
      Channel(*this, channel).set(variable, constant(0));
  }
  if (bytes > 0)
    barriers = simt::SharedOp::create(
        builder, builder.getType<simt::BufferType>(simt::Memory::shared, bytes, 1), "barriers", 8);
  // ptxas would take the lanes one by one anyway, with a fence for each.
  when(compare(Predicate::eq, thread, constant(0)), {}, [&] {
    for (const ChannelOp channel : all) {
      Channel(*this, channel).initBarriers(roles);
      Channel(*this, channel).spoilPadding();
    }
    return Values();
  });
  simt::BarrierOp::create(builder, simt::CollectiveScope::cluster).setRelaxed(true);

  for (auto [role, threads] : llvm::zip(roles.getRoles(), roles.getThreads())) {
    roleThreads = threads;
    findReservesForEdges(roles, role);
    lowerBlock(role.front());
    builder.setInsertionPointToEnd(&role.front());
    // No thread may end while its copies are under way, and no block while the other one may still
    // arrive at its barriers.
    auto has = [&]<typename Op> {
      return role.walk([](Op) { return WalkResult::interrupt(); }).wasInterrupted();
    };
    if (has.operator()<simt::TensorStoreOp>())
      simt::TensorWaitOp::create(builder, 0);
    if (has.operator()<simt::AsyncCopyOp>()) {
      simt::AsyncCommitOp::create(builder);
      simt::AsyncWaitOp::create(builder, 0);
    }
    if (has.operator()<simt::TensorLoadOp>())
      for (ChannelOp channel : all)
        if (channel.usesMulticast())
          Channel(*this, channel).awaitOtherBlock();
  }
}

} // namespace kernelc::tile
