// A thread that waits for one load at a time cannot use the memory's bandwidth. LLVM unrolls no
// loop whose step is a variable or that has a check in it, and moves no load past a check.

#include "StridedLoop.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_INTERLEAVEPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

static constexpr unsigned maxRounds = 16;
/// More would cost the registers that keep other threads resident.
static constexpr int64_t maxBytesInFlight = 128;
static constexpr uint64_t maxInterleavedOps = 512;
/// LLVM unrolls a loop of this many rounds in full, if that pays.
static constexpr uint64_t maxShortTrips = 32;

namespace {

class Interleaver {
public:
  explicit Interleaver(StridedLoop loop) : loop(std::move(loop)), builder(this->loop.op) {}
  bool run();

private:
  void findEarlyOps();
  Value constant(const APInt &value);
  Value isBelow(Value left, Value right);
  Value createLimit(unsigned rounds);
  SmallVector<Value> createRounds(ValueRange state, unsigned rounds);

  StridedLoop loop;
  OpBuilder builder;
  /// The ops that depend on no earlier round but through the counter, in their order.
  SetVector<Operation *> early;
  int64_t loadedBytes = 0;
  /// An index that a check would report stays in registers too.
  int64_t reportedBytes = 0;
};

} // namespace

/// Whether moving a check or a load of an input ahead of `op` changes nothing that can be seen.
static bool canOvertake(Operation *op) {
  return isa<AccessOpInterface, CheckOp, scf::IfOp>(op) || isMemoryEffectFree(op);
}

/// Any check may guard whatever follows it in its round, so the first that must wait ends the list.
void Interleaver::findEarlyOps() {
  for (Operation &op : loop.body->without_terminator()) {
    auto load = dyn_cast<LoadOp>(op);
    const bool isMovable =
        load ? load.getBuffer().getType().isReadOnly()
             : isa<CheckOp>(op) || (op.getNumRegions() == 0 && isMemoryEffectFree(&op));
    if (isMovable && llvm::all_of(op.getOperands(), [&](Value operand) {
          return loop.isInvariant(operand) || loop.isCounter(operand) ||
                 early.contains(operand.getDefiningOp());
        })) {
      early.insert(&op);
      if (load && load.getBuffer().getType().isSlice())
        loadedBytes += std::max<int64_t>(getStoredBytes(load.getType()), 4);
      reportedBytes += isa<CheckOp>(op) ? 8 : 0;
    } else if (op.walk([](CheckOp) { return WalkResult::interrupt(); }).wasInterrupted()) {
      return;
    }
  }
}

/// Whether lanes stride through a row whose end is loaded, as that of a sparse row is.
static bool sharesRaggedRow(const StridedLoop &loop) {
  if (matchPattern(loop.step, m_One()))
    return false;

  DependenceClosure sources;
  sources.add(loop.end);
  return llvm::any_of(sources.getOps(), [](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    return load && load.getBuffer().getType().isSlice();
  });
}

Value Interleaver::constant(const APInt &value) {
  return arith::ConstantIntOp::create(builder, loop.op->getLoc(),
                                      builder.getIntegerType(value.getBitWidth()), value);
}

Value Interleaver::isBelow(Value left, Value right) {
  return builder.createOrFold<arith::CmpIOp>(
      loop.op->getLoc(), loop.isUnsigned() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt,
      left, right);
}

/// While the counter is below this, `rounds` more rounds will run, and it wraps in none of them.
Value Interleaver::createLimit(unsigned rounds) {
  const Location loc = loop.op->getLoc();
  Type type = loop.step.getType();
  const unsigned width = type.getIntOrFloatBitWidth();
  const Value never =
      constant(loop.isUnsigned() ? APInt(width, 0) : APInt::getSignedMinValue(width));
  auto choose = [&](Value condition, Value limit) {
    return builder.createOrFold<arith::SelectOp>(loc, condition, limit, never);
  };
  Value end = loop.end;
  if (end.getType() != type) {
    end = arith::TruncIOp::create(builder, loc, type, end);
    const Value back = arith::ExtSIOp::create(builder, loc, loop.end.getType(), end);
    end =
        choose(arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, back, loop.end), end);
  }
  const Value limit = builder.createOrFold<arith::SubIOp>(
      loc, end, builder.createOrFold<arith::MulIOp>(loc, loop.step, constant({width, rounds - 1})));
  const Value isSmall = builder.createOrFold<arith::CmpIOp>(
      loc, arith::CmpIPredicate::ult, loop.step,
      constant(APInt::getSignedMaxValue(width).udiv(maxRounds)));
  return choose(builder.createOrFold<arith::AndIOp>(loc, isSmall, isBelow(limit, end)), limit);
}

SmallVector<Value> Interleaver::createRounds(ValueRange state, unsigned rounds) {
  const Location loc = loop.op->getLoc();
  const auto noWrap =
      loop.isUnsigned() ? arith::IntegerOverflowFlags::nuw : arith::IntegerOverflowFlags::nsw;
  SmallVector<IRMapping> mappings(rounds);
  SmallVector<Value> counters{state[loop.counter]};
  for (auto [round, mapping] : llvm::enumerate(mappings)) {
    for (const BlockArgument argument : loop.body->getArguments())
      if (loop.isCounter(argument))
        mapping.map(argument, counters.back());
    counters.push_back(
        arith::AddIOp::create(builder, loc, counters.back(), loop.step,
                              round + 1 < rounds ? noWrap : arith::IntegerOverflowFlags::none));
  }
  for (Operation *op : early)
    for (IRMapping &mapping : mappings)
      builder.clone(*op, mapping);

  SmallVector<Value> carried(state);
  for (auto [round, mapping] : llvm::enumerate(mappings)) {
    for (auto [argument, place] : llvm::zip(loop.body->getArguments(), loop.arguments))
      mapping.map(argument, carried[place]);
    for (Operation &op : loop.body->without_terminator())
      if (!early.contains(&op))
        builder.clone(op, mapping);
    for (auto [place, value] : llvm::enumerate(loop.next))
      carried[place] = place == loop.counter ? counters[round + 1] : mapping.lookupOrDefault(value);
  }
  return carried;
}

bool Interleaver::run() {
  uint64_t ops = 0;
  bool isPlain = true;
  loop.body->walk([&](Operation *op) {
    ++ops;
    // A round that waits for an atomic's answer gains nothing, and its copies would part the warp.
    const bool waits = isa<AtomicUpdateOp, AtomicCasOp>(op) && !op->use_empty() &&
                       cast<AccessOpInterface>(op).getBuffer().getType().isSlice();
    isPlain = isPlain && !waits && canOvertake(op) && !isa<LoopLikeOpInterface>(op);
  });
  findEarlyOps();
  if (!isPlain || loadedBytes == 0 || !loop.step.getType().isInteger() ||
      loop.step.getType().getIntOrFloatBitWidth() < 32)
    return false;
  unsigned rounds = llvm::bit_floor(std::min<uint64_t>(
      {maxRounds, static_cast<uint64_t>(maxBytesInFlight / (loadedBytes + reportedBytes)),
       maxInterleavedOps / ops}));
  if (rounds < 2)
    return false;
  // Such lanes have few rounds, and unequally many. The warp waits for each size of step in turn.
  if (rounds > 2 && sharesRaggedRow(loop))
    rounds /= 2;

  const Location loc = loop.op->getLoc();
  const Value limit = createLimit(rounds);
  auto main = scf::WhileOp::create(
      builder, loc, ValueRange(loop.start).getTypes(), loop.start,
      [&](OpBuilder &, Location, ValueRange state) {
        scf::ConditionOp::create(builder, loc, isBelow(state[loop.counter], limit), state);
      },
      [&](OpBuilder &, Location, ValueRange state) {
        scf::YieldOp::create(builder, loc, createRounds(state, rounds));
      });
  SmallVector<Value> state(main.getResults());
  while ((rounds /= 2) > 1)
    state = scf::IfOp::create(
                builder, loc, isBelow(state[loop.counter], createLimit(rounds)),
                [&](OpBuilder &, Location) {
                  scf::YieldOp::create(builder, loc, createRounds(state, rounds));
                },
                [&](OpBuilder &, Location) { scf::YieldOp::create(builder, loc, state); })
                .getResults();

  if (auto counted = dyn_cast<scf::ForOp>(loop.op)) {
    counted.setLowerBound(state.front());
    counted.getInitArgsMutable().assign(ArrayRef(state).drop_front());
  } else {
    loop.op->setOperands(state);
  }
  setUnrollHint(main, 1);
  setUnrollHint(loop.op, 1);
  return true;
}

namespace {

struct InterleavePass : impl::InterleavePassBase<InterleavePass> {
  void runOnOperation() override {
    SmallVector<LoopLikeOpInterface> loops;
    getOperation().walk([&](LoopLikeOpInterface loop) {
      const std::optional<APInt> trips = loop.getStaticTripCount();
      if (!getUnrollHint(loop) && (!trips || trips->ugt(maxShortTrips)))
        loops.push_back(loop);
    });
    bool changed = false;
    for (LoopLikeOpInterface op : loops) {
      hoistInvariants(op);
      const std::optional<StridedLoop> loop = StridedLoop::match(op);
      changed |= loop && loop->runsUpToEnd() && Interleaver(*loop).run();
    }
    if (changed)
      cleanUp(getOperation());
  }

  /// So that a step such as `grid_dim * block_dim` is seen to be constant.
  static void hoistInvariants(LoopLikeOpInterface loop) {
    for (Region *region : loop.getLoopRegions())
      for (Operation &op : llvm::make_early_inc_range(region->front().without_terminator()))
        if (canSpeculate(&op) && llvm::all_of(op.getOperands(), [&](Value value) {
              return loop.isDefinedOutsideOfLoop(value);
            }))
          op.moveBefore(loop);
  }
};

} // namespace
} // namespace kernelc::simt
