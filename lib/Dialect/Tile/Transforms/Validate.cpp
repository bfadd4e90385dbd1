// Follows every path through a scheduled form, with what is held and what is in flight. It shares
// no code with the scheduler, and knows only what the ops promise.

#include "kernelc/Dialect/Tile/IR/Transfers.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

#include "llvm/ADT/SetOperations.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_VALIDATEPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// The values that stand for one thing just now.
using Names = std::set<const void *>;

struct HeldSlot {
  Operation *channel;
  /// Its number, and its tiles.
  Names names;
  /// Which of the products in flight is the last to read it, counted from 1; or 0.
  size_t reader = 0;

  auto operator<=>(const HeldSlot &) const = default;
};

struct RunningProduct {
  Operation *op;
  /// Its result, and the sum in flight to which it adds.
  Names sums;
  /// What it reads outside the channels.
  Names operands;

  auto operator<=>(const RunningProduct &) const = default;
};

struct State {
  /// Both have the oldest first.
  std::vector<HeldSlot> slots;
  std::vector<RunningProduct> products;
  /// The sums of finished products, until a wait passes them on or a product adds to them.
  Names unclaimed;
  /// What has reserved a slot that is not yet acquired.
  Operation *filling = nullptr;
  bool isCommitted = false, hasTurn = false;

  auto operator<=>(const State &) const = default;
};
using States = std::set<State>;

class Validator {
public:
  LogicalResult run(simt::KernelOp form);

private:
  void fail(Operation *op, const Twine &what) {
    if (!std::exchange(hasFailed, true))
      op->emitOpError("breaks the schedule's protocol: ") << what;
  }
  void rename(Operation *op, State &state, ValueRange from, ValueRange to);
  States rename(Operation *op, const States &states, ValueRange from, ValueRange to);
  void checkReads(Operation *op, State &state);
  void reserve(ReserveOp op, State &state);
  void acquire(AcquireOp op, State &state);
  void release(ReleaseOp op, State &state);
  void await(AwaitOp op, State &state);
  void visit(Operation *op, State &state);
  States visitLoop(Operation *loop, const States &entering);
  States visit(Block &block, States states);

  bool hasFailed = false;
};

} // namespace

static const void *nameOf(Value value) { return value.getAsOpaquePointer(); }

/// Each of `to` gets a new value, which is that of its `from`, if there is one.
void Validator::rename(Operation *op, State &state, ValueRange from, ValueRange to) {
  auto update = [&](Names &names) {
    Names kept = names;
    for (const Value value : to)
      kept.erase(nameOf(value));
    for (auto [source, target] : llvm::zip(from, to))
      if (names.contains(nameOf(source)))
        kept.insert(nameOf(target));
    names = std::move(kept);
  };
  update(state.unclaimed);
  for (HeldSlot &slot : state.slots)
    update(slot.names);
  for (RunningProduct &product : state.products) {
    update(product.sums);
    if (llvm::any_of(to, [&](Value value) { return product.operands.contains(nameOf(value)); }))
      fail(op, "it overwrites an operand of a product in flight");
  }
}

States Validator::rename(Operation *op, const States &states, ValueRange from, ValueRange to) {
  States renamed;
  for (State state : states) {
    rename(op, state, from, to);
    renamed.insert(std::move(state));
  }
  return renamed;
}

static bool isInChannel(Value value) {
  const auto type = dyn_cast<TileType>(value.getType());
  return type && isa_and_nonnull<SharedAttr>(type.getLayout()) &&
         !isa_and_nonnull<ConvertOp, LoadOp>(getViewSource(value).getDefiningOp());
}

void Validator::checkReads(Operation *op, State &state) {
  auto mma = dyn_cast<MmaOp>(op);
  const bool isAsync = mma && mma.getAsync();
  RunningProduct started{op, {}, {}};
  for (OpOperand &operand : op->getOpOperands()) {
    const void *name = nameOf(operand.get());
    const bool isSum = isAsync && &operand == &mma.getSumMutable();
    if (llvm::any_of(state.products,
                     [&](const RunningProduct &product) { return product.sums.contains(name); })) {
      if (!isSum)
        fail(op, "it reads a sum that is in flight");
      started.sums.insert(name);
    }
    if (state.unclaimed.erase(name) != 0 && !isSum && !isa<AwaitOp>(op))
      fail(op, "it reads a sum that no wait has passed on");
    if (!isInChannel(operand.get())) {
      if (!isSum)
        started.operands.insert(nameOf(getViewSource(operand.get())));
      continue;
    }
    const auto slot =
        llvm::find_if(state.slots, [&](const HeldSlot &each) { return each.names.contains(name); });
    if (slot == state.slots.end())
      fail(op, "it reads a slot that is not held");
    else if (isAsync)
      slot->reader = state.products.size() + 1;
  }
  rename(op, state, {}, op->getResults());
  if (!isAsync)
    return;
  started.sums.insert(nameOf(mma));
  state.products.push_back(std::move(started));
  constexpr int plenty = 16;
  if (llvm::count_if(state.products, [&](const RunningProduct &each) { return each.op == op; }) >
      plenty)
    fail(op, "nothing waits for it");
}

void Validator::reserve(ReserveOp op, State &state) {
  int64_t bytes = 0;
  for (Operation *user : op->getUsers())
    if (auto fetch = dyn_cast<FetchOp>(user); fetch && fetch.getFetcher().isTMA())
      bytes += FetchedBoxes(fetch.getTile()).getTotalBytes();
  if (bytes != op.getBytes().value_or(0))
    fail(op, "it expects other bytes than the " + Twine(bytes) + " that are fetched");
  if (state.filling)
    fail(op, "the slot that was reserved before has not been acquired");
  state.filling = op;
  state.isCommitted = false;
}

/// The loaders fill slots in the order in which they are acquired. So they can be stuck before this
/// one only if it needs a release that is still to come.
void Validator::acquire(AcquireOp op, State &state) {
  auto channel = op.getChannel().getDefiningOp<ChannelOp>();
  if (!channel)
    return fail(op, "its channel is not known");
  auto filled = cast_or_null<ReserveOp>(std::exchange(state.filling, nullptr));
  if (!filled || filled.getChannel() != op.getChannel() || !state.isCommitted)
    fail(op, "its slot is not the one that the loaders fill next");
  else if (filled.getSent().getTypes() != op.getReceived().getTypes())
    fail(op, "it receives other scalars than were sent");
  if (llvm::count_if(state.slots, [&](const HeldSlot &slot) { return slot.channel == channel; }) >=
      channel.getSlots())
    fail(op, "all its channel's slots are held, so it would wait for ever");
  rename(op, state, {}, op.getSlot());
  state.slots.push_back({channel, {nameOf(op.getSlot())}});
}

void Validator::release(ReleaseOp op, State &state) {
  auto isOwn = [&](const HeldSlot &slot) {
    return slot.channel == op.getChannel().getDefiningOp();
  };
  if (llvm::count_if(state.slots, isOwn) <= op.getKeep())
    return;
  const auto oldest = llvm::find_if(state.slots, isOwn);
  if (oldest->reader != 0)
    fail(op, "a product in flight still reads its slot");
  state.slots.erase(oldest);
}

void Validator::await(AwaitOp op, State &state) {
  const size_t finished =
      state.products.size() - std::min<size_t>(state.products.size(), op.getPending());
  for (RunningProduct &product : MutableArrayRef(state.products).take_front(finished))
    state.unclaimed.merge(product.sums);
  state.products.erase(state.products.begin(),
                       state.products.begin() + static_cast<ptrdiff_t>(finished));
  for (const RunningProduct &product : state.products)
    llvm::set_subtract(state.unclaimed, product.sums);
  for (HeldSlot &slot : state.slots)
    slot.reader -= std::min(slot.reader, finished);
  checkReads(op, state);
}

void Validator::visit(Operation *op, State &state) {
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ReserveOp each) { reserve(each, state); })
      .Case<FetchOp, CommitOp>([&](auto each) {
        auto reserved = each.getSlot().template getDefiningOp<ReserveOp>();
        if (!reserved || state.filling != reserved || reserved.getChannel() != each.getChannel() ||
            state.isCommitted)
          fail(op, "its slot is not being filled");
        state.isCommitted = isa<CommitOp>(op);
      })
      .Case([&](AcquireOp each) { acquire(each, state); })
      .Case([&](StagedOp each) {
        for (const HeldSlot &slot : state.slots)
          if (slot.names.contains(nameOf(each.getSlot())) &&
              slot.channel != each.getChannel().getDefiningOp())
            fail(op, "its slot is another channel's");
        rename(op, state, each.getSlot(), each.getResult());
      })
      .Case<ReshapeOp, PermuteOp>(
          [&](Operation *) { rename(op, state, op->getOperands(), op->getResults()); })
      .Case([&](ReleaseOp each) { release(each, state); })
      .Case([&](AwaitOp each) { await(each, state); })
      .Case([&](TurnOp turn) {
        if (std::exchange(state.hasTurn, !turn.getEnds()) != turn.getEnds())
          fail(op, "a turn must end before the next begins");
      })
      .Default([&](Operation *) { checkReads(op, state); });
}

States Validator::visitLoop(Operation *loop, const States &entering) {
  Block &body = loop->getRegions().back().front();
  auto tested = dyn_cast<scf::WhileOp>(loop);
  const ValueRange atHead =
      tested ? tested.getBeforeArguments() : cast<scf::ForOp>(loop).getRegionIterArgs();
  const ValueRange passed = tested ? ValueRange(tested.getConditionOp().getArgs()) : atHead;
  States seen, leaving;
  States fresh = rename(loop, entering, loop->getOperands().take_back(atHead.size()), atHead);
  while (!hasFailed) {
    std::erase_if(fresh, [&](const State &state) { return !seen.insert(state).second; });
    if (fresh.empty())
      break;
    if (tested)
      fresh = visit(*tested.getBeforeBody(), fresh);
    leaving.merge(rename(loop, fresh, passed, loop->getResults()));
    if (tested)
      fresh = rename(loop, fresh, passed, body.getArguments());
    fresh = rename(loop, visit(body, fresh), body.getTerminator()->getOperands(), atHead);
  }
  return leaving;
}

States Validator::visit(Block &block, States states) {
  for (Operation &op : block.without_terminator()) {
    States next;
    if (isa<scf::ForOp, scf::WhileOp>(op)) {
      next = visitLoop(&op, states);
    } else if (isa<scf::IfOp>(op)) {
      for (Region &region : op.getRegions())
        next.merge(region.empty()
                       ? States(states)
                       : rename(&op, visit(region.front(), states),
                                region.front().getTerminator()->getOperands(), op.getResults()));
    } else {
      for (State state : states) {
        visit(&op, state);
        next.insert(std::move(state));
      }
    }
    states = std::move(next);
  }
  return states;
}

LogicalResult Validator::run(simt::KernelOp form) {
  for (const State &state : visit(form.getBody().front(), {State()}))
    if (!state.slots.empty() || !state.products.empty() || state.filling || state.hasTurn)
      fail(form, "it ends with a slot, a turn or a product in flight");
  return failure(hasFailed);
}

namespace {

struct ValidatePass : impl::ValidatePassBase<ValidatePass> {
  void runOnOperation() override {
    for (const simt::KernelOp form : getTMAForms(getOperation()))
      if (failed(Validator().run(form)))
        signalPassFailure();
  }
};

} // namespace
} // namespace kernelc::tile
