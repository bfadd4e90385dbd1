#include "Copies.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Tile/IR/Hopper.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_PIPELINEPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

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

Pipeliner::Pipeliner(Operation *loop)
    : loop(loop), body(&loop->getRegions().back().front()), counters(findCounters(loop)) {}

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

bool Pipeliner::canPrefetch(LoadOp load) const {
  return load->getBlock() == body && whyNotCopied(load).empty() &&
         llvm::all_of(load.getIndices(), [&](Value index) { return isPredictable(index); });
}

Value Pipeliner::predict(ImplicitLocOpBuilder &builder, Value value, IRMapping &known) const {
  auto isMissing = [&](Value each) { return !isOutside(each) && !known.contains(each); };
  for (SmallVector<Value> stack{value}; isMissing(value);) {
    Operation *op = stack.back().getDefiningOp();
    if (const auto missing = llvm::find_if(op->getOperands(), isMissing);
        missing != op->operand_end()) {
      stack.push_back(*missing);
    } else {
      builder.clone(*op, known);
      stack.pop_back();
    }
  }
  return known.lookupOrDefault(value);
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
        stageBytes += static_cast<int64_t>(llvm::alignTo<128>(load.getType().getBytes()));
    }
  });
  if (loads.empty())
    return;
  // Three large stages hide the latency, and leave room for a second block on the SM.
  constexpr int64_t largeStage = int64_t{24} * 1024;
  const int64_t usualStages = stageBytes > largeStage ? 3 : 4;
  auto kernel = loop->getParentOfType<simt::KernelOp>();
  const auto hint = kernel->getAttrOfType<IntegerAttr>(stagesAttrName);
  const int64_t stages = std::min(sharedBytes / stageBytes, hint ? hint.getInt() : usualStages);
  if (stages < 2)
    return;

  addNote(kernel, "stages: " + Twine(stages) + ", by cp.async");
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
  simt::BarrierOp::create(builder, simt::CollectiveScope::block);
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
  void runOnOperation() override {
    const simt::TargetAttr target = simt::getTarget(getOperation());
    if (!target.has(simt::Capability::async_copy))
      return;
    // One loop's rings leave room for the kernel's other arrays.
    constexpr int64_t mostBytes = int64_t{160} * 1024, sparedBytes = int64_t{3} * 1024;
    const int64_t sharedBytes = std::min(mostBytes, target.getSharedBytes() - sparedBytes);
    for (simt::KernelOp kernel : getTileKernels(getOperation())) {
      if (isHopperForm(kernel))
        continue;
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
