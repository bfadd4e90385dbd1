#include "Indices.h"
#include "Steps.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

#define GEN_PASS_DEF_COUNTLOOPSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// A loop that goes on while `low < high`, or `low <= high`, and in which the two come closer by
/// `step` in each iteration.
struct Approach {
  Value low, high;
  bool isInclusive = false;
  uint64_t step = 0;
  /// That of the counter.
  unsigned width = 0;
};

} // namespace

/// A signed counter may not overflow, as in C++. If it would the loop ends, and every check stays.
static std::optional<Approach> findApproach(scf::WhileOp loop) {
  auto test = loop.getConditionOp().getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test ||
      !llvm::is_contained({Predicate::slt, Predicate::sle, Predicate::sgt, Predicate::sge},
                          test.getPredicate()) ||
      test.getLhs().getType().getIntOrFloatBitWidth() > 64 ||
      !llvm::all_of(loop.getBeforeBody()->without_terminator(),
                    [](Operation &op) { return canSpeculate(&op); }))
    return std::nullopt;
  Approach approach{test.getLhs(), test.getRhs(),
                    llvm::is_contained({Predicate::sle, Predicate::sge}, test.getPredicate())};
  if (llvm::is_contained({Predicate::sgt, Predicate::sge}, test.getPredicate()))
    std::swap(approach.low, approach.high);
  const bool rises = loop.isDefinedOutsideOfLoop(approach.high);
  if (!rises && !loop.isDefinedOutsideOfLoop(approach.low))
    return std::nullopt;

  Value &moving = rises ? approach.low : approach.high;
  if (auto extension = moving.getDefiningOp<arith::ExtSIOp>())
    moving = extension.getIn();
  for (const Counter &counter : findCounters(loop)) {
    const unsigned position = cast<BlockArgument>(counter.argument).getArgNumber();
    APInt step;
    if (loop.getConditionOp().getArgs()[position] != moving ||
        !matchPattern(counter.step, m_ConstantInt(&step)) || step.isZero() ||
        step.isNegative() == rises)
      continue;

    moving = counter.start;
    approach.step = step.abs().getZExtValue();
    approach.width = step.getBitWidth();
    return approach;
  }
  return std::nullopt;
}

/// As an unsigned number of the counter's width.
static Value countIterations(ImplicitLocOpBuilder &builder, const Approach &approach) {
  auto wide = [&](Value value) { return widenIndex(builder, value, Element::i64); };
  auto constant = [&](uint64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, static_cast<int64_t>(value), 64);
  };
  const Value low = wide(approach.low), high = wide(approach.high);
  const Value distance = builder.createOrFold<arith::SubIOp>(
      builder.createOrFold<arith::SubIOp>(high, low), constant(approach.isInclusive ? 0 : 1));
  const Value later = builder.createOrFold<arith::MinUIOp>(
      builder.createOrFold<arith::DivUIOp>(distance, constant(approach.step)),
      constant(llvm::maxUIntN(approach.width) - 1));
  const Value count = arith::SelectOp::create(
      builder,
      arith::CmpIOp::create(builder, approach.isInclusive ? Predicate::sle : Predicate::slt, low,
                            high),
      arith::AddIOp::create(builder, later, constant(1)), constant(0));
  return approach.width == 64
             ? count
             : arith::TruncIOp::create(builder, builder.getIntegerType(approach.width), count);
}

/// A test runs at least once, so what it reads of an input and checks for a bound can go before the
/// loop.
static void hoistFromTest(scf::WhileOp loop) {
  for (Operation &op : llvm::make_early_inc_range(loop.getBeforeBody()->without_terminator())) {
    const bool isFixed = op.getNumRegions() == 0 && isRepeatable(&op) &&
                         llvm::all_of(op.getOperands(), [&](Value operand) {
                           return loop.isDefinedOutsideOfLoop(operand);
                         });
    if (isFixed)
      op.moveBefore(loop);
    else if (!canSpeculate(&op))
      return;
  }
}

static void countLoop(scf::WhileOp loop) {
  hoistFromTest(loop);
  const std::optional<Approach> approach = findApproach(loop);
  if (!approach || getEnclosingBody(loop))
    return;
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  const Value count = countIterations(builder, *approach);
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, count.getType(), value);
  };
  auto counted = scf::ForOp::create(
      builder, constant(0), count, constant(1), loop.getInits(),
      [](OpBuilder &, Location, Value, ValueRange) {}, /*unsignedCmp=*/true);
  counted->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
  auto passOn = [&](ValueRange carried) {
    IRMapping mapping;
    mapping.map(loop.getBeforeArguments(), carried);
    for (Operation &op : loop.getBeforeBody()->without_terminator())
      builder.clone(op, mapping);
    return llvm::map_to_vector(loop.getConditionOp().getArgs(),
                               [&](Value value) { return mapping.lookupOrDefault(value); });
  };
  const SmallVector<Value> results = passOn(counted.getResults());
  builder.setInsertionPointToStart(counted.getBody());
  const SmallVector<Value> arguments = passOn(counted.getRegionIterArgs());
  IRRewriter rewriter(builder);
  rewriter.mergeBlocks(loop.getAfterBody(), counted.getBody(), arguments);
  rewriter.replaceOp(loop, results);
}

/// A tile of integers that grows by one scalar in each iteration need not be carried.
static void uncarryTiles(scf::ForOp loop) {
  for (auto [argument, start, next] :
       llvm::zip(loop.getRegionIterArgs(), loop.getInitArgs(), loop.getYieldedValues())) {
    auto map = next.getDefiningOp<MapOp>();
    if (!map || map.getNumResults() != 1 || map.getTiles().size() != 1 ||
        map.getTiles().front() != argument || map.getBody()->getOperations().size() != 2)
      continue;
    auto sum = map.getBody()->getTerminator()->getOperand(0).getDefiningOp<arith::AddIOp>();
    if (!sum || sum.getLhs() != map.getBody()->getArgument(0) ||
        !loop.isDefinedOutsideOfLoop(sum.getRhs()))
      continue;
    auto builder = ImplicitLocOpBuilder::atBlockBegin(map.getLoc(), loop.getBody());
    Value done = builder.createOrFold<arith::DivUIOp>(
        builder.createOrFold<arith::SubIOp>(loop.getInductionVar(), loop.getLowerBound()),
        loop.getStep());
    done = widenIndex(builder, done, Element::u64);
    if (!sum.getType().isInteger(64))
      done = arith::TruncIOp::create(builder, sum.getType(), done);
    const Value growth = arith::MulIOp::create(builder, done, sum.getRhs());
    auto present = cast<MapOp>(builder.clone(*map));
    present->setOperand(0, start);
    auto grown = cast<arith::AddIOp>(present.getBody()->front());
    grown.getRhsMutable().assign(growth);
    grown.setOverflowFlags(arith::IntegerOverflowFlags::none);
    Value(argument).replaceAllUsesWith(present.getResult(0));
  }
}

namespace {

struct CountLoopsPass : impl::CountLoopsPassBase<CountLoopsPass> {
  void runOnOperation() override {
    for (simt::KernelOp kernel : getTileKernels(getOperation())) {
      kernel.walk(countLoop);
      kernel.walk(uncarryTiles);
      simt::cleanUp(kernel);
    }
  }
};

} // namespace
} // namespace kernelc::tile
