#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

#include "kc/abi.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_PIPELINEPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// An argument of a loop's body that starts at `start` and grows by `step` in each turn.
struct Counter {
  Value argument, start, step;
};

class Pipeliner {
public:
  explicit Pipeliner(Operation *loop);
  void run(int64_t sharedBytes);

private:
  bool isOutside(Value value) const {
    return !loop->isAncestor(value.getParentRegion()->getParentOp());
  }
  const Counter *findCounter(Value value) const;
  bool isPredictable(Value value) const;
  bool isMultipleOf(Value value, uint64_t factor) const;
  bool canPrefetch(LoadOp load) const;
  Value predict(ImplicitLocOpBuilder &builder, Value value, IRMapping &known) const;
  /// Fetches for the turn that lies `turns` after the first, or after the present one.
  void prefetch(ImplicitLocOpBuilder &builder, bool fromStart, int64_t turns, Value stageOffset);

  Operation *loop;
  Block *body;
  SmallVector<Counter> counters;
  /// Each with its offset in a stage.
  llvm::MapVector<LoadOp, int64_t> loads;
  Value ring;
};

} // namespace

Pipeliner::Pipeliner(Operation *loop) : loop(loop), body(&loop->getRegions().back().front()) {
  auto addIfCounter = [&](Value argument, Value start, Value next) {
    auto sum = next.getDefiningOp<arith::AddIOp>();
    if (sum && sum.getLhs() == argument && isOutside(sum.getRhs()))
      counters.push_back({argument, start, sum.getRhs()});
  };
  if (auto counted = dyn_cast<scf::ForOp>(loop)) {
    counters.push_back({counted.getInductionVar(), counted.getLowerBound(), counted.getStep()});
    for (auto [argument, start, next] :
         llvm::zip(counted.getRegionIterArgs(), counted.getInitArgs(), counted.getYieldedValues()))
      addIfCounter(argument, start, next);
    return;
  }
  auto general = cast<scf::WhileOp>(loop);
  for (auto [argument, passed] :
       llvm::zip(general.getAfterArguments(), general.getConditionOp().getArgs()))
    if (auto tested = dyn_cast<BlockArgument>(passed);
        tested && tested.getOwner() == general.getBeforeBody())
      addIfCounter(argument, general.getInits()[tested.getArgNumber()],
                   general.getYieldOp().getOperand(tested.getArgNumber()));
}

const Counter *Pipeliner::findCounter(Value value) const {
  const auto *found =
      llvm::find_if(counters, [&](const Counter &counter) { return counter.argument == value; });
  return found == counters.end() ? nullptr : found;
}

bool Pipeliner::isPredictable(Value value) const {
  SetVector<Value> needed;
  needed.insert(value);
  for (size_t next = 0; next < needed.size(); ++next) {
    if (isOutside(needed[next]) || findCounter(needed[next]))
      continue;
    Operation *op = needed[next].getDefiningOp();
    if (!op || isa<ItemOp>(op) || !(readsFixedParam(op) || canSpeculate(op)))
      return false;
    needed.insert_range(op->getOperands());
  }
  return true;
}

/// For a `factor` that is a power of two, so that wrapping changes nothing.
bool Pipeliner::isMultipleOf(Value value, uint64_t factor) const {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)))
    return constant.urem(factor) == 0;
  auto isMultiple = [&](Value operand) { return isMultipleOf(operand, factor); };
  if (const Counter *counter = findCounter(value))
    return isMultiple(counter->start) && isMultiple(counter->step);
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::MulIOp>(op))
    return llvm::any_of(op->getOperands(), isMultiple);
  return isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::ExtSIOp, arith::ExtUIOp,
                         arith::TruncIOp>(op) &&
         llvm::all_of(op->getOperands(), isMultiple);
}

bool Pipeliner::canPrefetch(LoadOp load) const {
  auto slice = load.getBuffer().getDefiningOp<simt::SliceOp>();
  const int64_t perCopy = kc::abi::vector_bytes / load.getType().getElementBytes();
  return load->getBlock() == body && slice.getType().isReadOnly() && slice.getAligned() &&
         load.getType().getShape().back() >= perCopy &&
         (matchPattern(load.getPad(), m_Zero()) || matchPattern(load.getPad(), m_PosZeroFloat())) &&
         (!load.getByElement() || isMultipleOf(load.getIndices().back(), perCopy)) &&
         llvm::all_of(load.getIndices(), [&](Value index) { return isPredictable(index); });
}

Value Pipeliner::predict(ImplicitLocOpBuilder &builder, Value value, IRMapping &known) const {
  if (isOutside(value) || known.contains(value))
    return known.lookupOrDefault(value);
  for (const Value operand : value.getDefiningOp()->getOperands())
    predict(builder, operand, known);
  builder.clone(*value.getDefiningOp(), known);
  return known.lookup(value);
}

void Pipeliner::prefetch(ImplicitLocOpBuilder &builder, bool fromStart, int64_t turns,
                         Value stageOffset) {
  IRMapping known;
  for (const Counter &counter : counters) {
    const Value distance = builder.createOrFold<arith::MulIOp>(
        counter.step, arith::ConstantIntOp::create(builder, counter.step.getType(), turns));
    known.map(counter.argument, builder.createOrFold<arith::AddIOp>(
                                    fromStart ? counter.start : counter.argument, distance));
  }
  {
    const OpBuilder::InsertionGuard guard(builder);
    if (auto counted = dyn_cast<scf::ForOp>(loop)) {
      const Value happens = arith::CmpIOp::create(
          builder, counted.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt,
          known.lookup(counted.getInductionVar()), counted.getUpperBound());
      builder.setInsertionPointToStart(
          scf::IfOp::create(builder, happens, /*withElseRegion=*/false).thenBlock());
    }
    for (auto [load, offset] : loads) {
      const auto indices = llvm::map_to_vector(
          load.getIndices(), [&](Value index) { return predict(builder, index, known); });
      PrefetchOp::create(builder, load.getLoc(), load.getBuffer(), indices, ring,
                         builder.createOrFold<arith::AddIOp>(
                             stageOffset, arith::ConstantIntOp::create(builder, offset, 32)),
                         load.getType(), load.getByElement());
    }
  }
  simt::AsyncCommitOp::create(builder);
}

void Pipeliner::run(int64_t sharedBytes) {
  int64_t stageBytes = 0;
  body->walk([&](MmaOp mma) {
    for (const Value operand : {mma.getA(), mma.getB()}) {
      auto load = getViewSource(operand).getDefiningOp<LoadOp>();
      if (load && canPrefetch(load) && loads.try_emplace(load, stageBytes).second)
        stageBytes += llvm::alignTo<128>(int64_t{load.getType().getSize()} *
                                         load.getType().getElementBytes());
    }
  });
  if (loads.empty() || 2 * stageBytes > sharedBytes)
    return;
  // Three large stages hide the latency, and leave room for a second block on the SM.
  constexpr int64_t largeStage = int64_t{24} * 1024;
  const int64_t stages =
      std::min<int64_t>(sharedBytes / stageBytes, stageBytes > largeStage ? 3 : 4);

  auto kernel = loop->getParentOfType<simt::KernelOp>();
  ring = createScratch(kernel, stages * stageBytes);
  ImplicitLocOpBuilder builder(loop->getLoc(), loop);
  auto constant = [&](int64_t value, unsigned width = 32) -> Value {
    return arith::ConstantIntOp::create(builder, value, width);
  };
  TouchOp::create(builder, ring, /*writes=*/true);
  for (const int64_t turn : llvm::seq(stages - 1))
    prefetch(builder, /*fromStart=*/true, turn, constant(turn * stageBytes));

  // The stage that was read last, in a variable so that loops of both kinds keep their shape.
  const Value variable = simt::LocalOp::create(
      builder, builder.getType<simt::BufferType>(simt::Memory::local, ArrayRef<int64_t>(), 4),
      "stage", 4);
  const Value zero = constant(0, 64);
  const Value lastStage = constant((stages - 1) * stageBytes);
  simt::StoreOp::create(builder, lastStage, variable, ValueRange(), zero, 4);

  // The barrier shows every thread this turn's copies, and frees the stage of the turn before.
  builder.setInsertionPointToStart(body);
  simt::AsyncWaitOp::create(builder, stages - 2);
  simt::BarrierOp::create(builder);
  const Value previous =
      simt::LoadOp::create(builder, builder.getI32Type(), variable, ValueRange(), zero, 4);
  const Value wraps = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, previous, lastStage);
  const Value following = arith::AddIOp::create(builder, previous, constant(stageBytes));
  const Value current = arith::SelectOp::create(builder, wraps, constant(0), following);
  simt::StoreOp::create(builder, current, variable, ValueRange(), zero, 4);
  prefetch(builder, /*fromStart=*/false, stages - 1, previous);

  for (auto [load, offset] : loads) {
    builder.setInsertionPoint(load);
    load.replaceAllUsesWith(
        StagedOp::create(builder, load.getLoc(), load.getType(), ring,
                         arith::AddIOp::create(builder, current, constant(offset)))
            .getResult());
    load.erase();
  }
  builder.setInsertionPointAfter(loop);
  simt::AsyncWaitOp::create(builder, 0);
  TouchOp::create(builder, ring, /*writes=*/true);
}

namespace {

struct PipelinePass : impl::PipelinePassBase<PipelinePass> {
  using Base::Base;

  void runOnOperation() override {
    for (simt::KernelOp kernel : getTileKernels(getOperation())) {
      kernel.walk([&](Operation *op) {
        // A thread has one queue of copies, so pipelines cannot nest.
        if (isa<scf::ForOp, scf::WhileOp>(op) &&
            !op->walk([](PrefetchOp) { return WalkResult::interrupt(); }).wasInterrupted())
          Pipeliner(op).run(sharedBytes);
      });
    }
  }
};

} // namespace
} // namespace kernelc::tile
