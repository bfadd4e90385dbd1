#include "Indices.h"
#include "Steps.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_PIPELINEPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

class Pipeliner {
public:
  explicit Pipeliner(ChannelOp channel);
  LogicalResult run();

private:
  Value constant(int64_t value, unsigned width = 32) {
    return arith::ConstantIntOp::create(builder, value, width);
  }
  /// Fetches for the iteration that lies `ahead` after the first, or after the present one.
  void prefetch(bool fromStart, int64_t ahead, Value slot);
  void touch() {
    TouchOp::create(builder, nullptr, getMark<ScratchMark>(channel), /*writes=*/true);
  }

  ChannelOp channel;
  ImplicitLocOpBuilder builder;
  Operation *loop = nullptr;
  ReserveOp reserve;
  AcquireOp acquire;
  SmallVector<Operation *> fetches;
  /// The fetches, and what they need of the loop's body, in its order.
  SmallVector<Operation *> ahead;
};

} // namespace

Pipeliner::Pipeliner(ChannelOp channel) : channel(channel), builder(channel.getLoc(), channel) {
  for (Operation *user : llvm::make_early_inc_range(channel->getUsers())) {
    loop = user->getParentOp();
    if (isa<FetchOp>(user))
      fetches.push_back(user);
    else if (isa<ReserveOp>(user))
      reserve = cast<ReserveOp>(user);
    else if (isa<AcquireOp>(user))
      acquire = cast<AcquireOp>(user);
    else if (isa<ReleaseOp>(user))
      user->erase();
  }
}

void Pipeliner::prefetch(bool fromStart, int64_t distance, Value slot) {
  IRMapping known;
  known.map(reserve.getSlot(), slot);
  for (const Counter &counter : findCounters(loop)) {
    const Value growth = builder.createOrFold<arith::MulIOp>(
        counter.step, arith::ConstantIntOp::create(builder, counter.step.getType(), distance));
    known.map(counter.argument, builder.createOrFold<arith::AddIOp>(
                                    fromStart ? counter.start : counter.argument, growth));
  }
  {
    const OpBuilder::InsertionGuard guard(builder);
    if (auto counted = dyn_cast<scf::ForOp>(loop)) {
      // By what is left of the loop, since a counter past its end may have wrapped.
      const Value present = fromStart ? counted.getLowerBound() : counted.getInductionVar();
      auto left = [&](Value counter) {
        return builder.createOrFold<arith::SubIOp>(counter, present);
      };
      Value happens = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult,
                                            left(known.lookup(counted.getInductionVar())),
                                            left(counted.getUpperBound()));
      if (fromStart)
        happens = arith::AndIOp::create(builder, happens,
                                        arith::CmpIOp::create(builder,
                                                              counted.getUnsignedCmp()
                                                                  ? arith::CmpIPredicate::ult
                                                                  : arith::CmpIPredicate::slt,
                                                              present, counted.getUpperBound()));
      builder.setInsertionPointToStart(
          scf::IfOp::create(builder, happens, /*withElseRegion=*/false).thenBlock());
    }
    for (Operation *op : ahead)
      builder.clone(*op, known);
  }
  simt::AsyncCommitOp::create(builder);
}

LogicalResult Pipeliner::run() {
  if (!reserve || !acquire)
    return channel.emitOpError("expected a loop that reserves and acquires its slots");
  SetVector<Operation *> needed(fetches.begin(), fetches.end());
  for (Operation *fetch : fetches) {
    const FailureOr<SmallVector<Operation *>> ops = getOpsToPredict(fetch, loop);
    if (failed(ops))
      return fetch->emitOpError("expected a place that is known ahead");
    needed.insert_range(*ops);
  }
  ahead = needed.takeVector();
  llvm::sort(ahead, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });

  const int64_t slots = channel.getSlots();
  builder.setInsertionPoint(loop);
  touch();
  for (const int64_t iteration : llvm::seq(slots - 1))
    prefetch(/*fromStart=*/true, iteration, constant(iteration));

  // The slot that was read last, in a variable so that loops of both kinds keep their shape.
  const Value variable = simt::LocalOp::create(
      builder, builder.getType<simt::BufferType>(simt::Memory::local, ArrayRef<int64_t>(), 4),
      "slot", 4);
  const Value zero = constant(0, 64), lastSlot = constant(slots - 1);
  simt::StoreOp::create(builder, lastSlot, variable, ValueRange(), zero, 4);

  // The barrier shows every thread this iteration's copies, and frees the slot of the one before.
  auto meet = [&](int64_t pending) {
    simt::AsyncWaitOp::create(builder, pending);
    simt::BarrierOp::create(builder, simt::CollectiveScope::block);
  };
  builder.setInsertionPointToStart(acquire->getBlock());
  meet(std::max<int64_t>(slots - 2, 0));
  const Value previous =
      simt::LoadOp::create(builder, builder.getI32Type(), variable, ValueRange(), zero, 4);
  const Value wraps = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, previous, lastSlot);
  const Value current = arith::SelectOp::create(
      builder, wraps, constant(0), arith::AddIOp::create(builder, previous, constant(1)));
  simt::StoreOp::create(builder, current, variable, ValueRange(), zero, 4);
  prefetch(/*fromStart=*/false, slots - 1, previous);
  if (slots == 1)
    meet(0);

  acquire.getSlot().replaceAllUsesWith(current);
  for (Operation *op :
       llvm::concat<Operation *>(fetches, SmallVector<Operation *>{acquire, reserve}))
    op->erase();
  builder.setInsertionPointAfter(loop);
  simt::AsyncWaitOp::create(builder, 0);
  touch();
  return success();
}

namespace {

struct PipelinePass : impl::PipelinePassBase<PipelinePass> {
  void runOnOperation() override {
    for (simt::KernelOp form : getTileKernels(getOperation())) {
      const auto channels = llvm::to_vector(form.getOps<ChannelOp>());
      if (getForm(form) == Form::tma || channels.empty())
        continue;
      for (const ChannelOp channel : channels)
        if (failed(Pipeliner(channel).run()))
          return signalPassFailure();
      simt::cleanUp(form);
    }
  }
};

} // namespace
} // namespace kernelc::tile
