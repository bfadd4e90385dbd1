// Structuring makes every loop a do-while around an `scf.if`. These patterns give a loop its test
// at the top again, and make it an `scf.for` where that is exact.

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "kernelc/Analysis/Dependence.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace kernelc::simt {

/// Frees the loop's test of what does not change, such as an extent or a quotient.
static LogicalResult hoistFromTest(scf::WhileOp loop, PatternRewriter &rewriter) {
  bool changed = false;
  bool nothingStays = true; // The test always runs, so its first ops may move whatever they are.
  for (Operation &op : llvm::make_early_inc_range(loop.getBeforeBody()->without_terminator())) {
    const bool isInvariant = llvm::all_of(
        op.getOperands(), [&](Value operand) { return loop.isDefinedOutsideOfLoop(operand); });
    const bool mayLead = isa<CheckOp>(op) || (op.getNumRegions() == 0 && isMemoryEffectFree(&op));
    if (isInvariant && (canSpeculate(&op) || readsFixedParam(&op) || (nothingStays && mayLead))) {
      rewriter.moveOpBefore(&op, loop);
      changed = true;
    } else if (!canSpeculate(&op) && !isDebugOp(&op)) {
      nothingStays = false;
    }
  }
  return success(changed);
}

/// A number that `value` cannot exceed, read as signed.
static APInt getSignedMaximum(Value value) {
  const unsigned width = value.getType().getIntOrFloatBitWidth();
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)))
    return constant;
  if (value.getDefiningOp<ExtentOp>() || value.getDefiningOp<GridDimOp>())
    return APInt::getLowBitsSet(width, 62);
  if (Operation *op = value.getDefiningOp(); isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(op))
    return APInt::getLowBitsSet(width, op->getOperand(0).getType().getIntOrFloatBitWidth());
  return APInt::getSignedMaxValue(width);
}

namespace {
/// `for (counter = start; counter < end; counter += step)`, with a counter that cannot wrap.
struct CountedLoop {
  BlockArgument counter;
  Value end;
  /// To add to `end`, which is then a constant.
  int64_t slack = 0;
  APInt step;
  bool isUnsigned = false;
};
} // namespace

static bool findEnd(CountedLoop &loop, arith::CmpIPredicate predicate, Value start) {
  APInt first;
  APInt last;
  const bool endIsConstant = matchPattern(loop.end, m_ConstantInt(&last));
  const bool bothAreNatural = endIsConstant && matchPattern(start, m_ConstantInt(&first)) &&
                              first.isNonNegative() && last.isNonNegative();
  switch (predicate) {
  case arith::CmpIPredicate::ult:
    loop.isUnsigned = !bothAreNatural;
    if (loop.isUnsigned)
      return loop.step.isOne();
    break;
  case arith::CmpIPredicate::slt:
    break;
  case arith::CmpIPredicate::ule:
  case arith::CmpIPredicate::sle:
    if (predicate == arith::CmpIPredicate::ule ? !bothAreNatural : !endIsConstant)
      return false;
    loop.slack = 1;
    break;
  case arith::CmpIPredicate::ne:
    return bothAreNatural && first.sle(last) && (last - first).urem(loop.step).isZero();
  default:
    return false;
  }
  bool wraps = false;
  (void)getSignedMaximum(loop.end).sadd_ov(loop.step - 1 + loop.slack, wraps);
  return !wraps;
}

static std::optional<CountedLoop> matchCountedLoop(scf::WhileOp op) {
  scf::ConditionOp test = op.getConditionOp();
  auto compare = test.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!compare || !llvm::all_of(op.getBeforeBody()->without_terminator(), [&](Operation &inner) {
        return &inner == compare || isDebugOp(&inner);
      }))
    return std::nullopt;
  CountedLoop loop;
  loop.counter = dyn_cast<BlockArgument>(compare.getLhs());
  loop.end = compare.getRhs();
  if (!loop.counter || loop.counter.getOwner() != op.getBeforeBody() ||
      !op.isDefinedOutsideOfLoop(loop.end) ||
      llvm::is_contained(test.getArgs(), compare.getResult()))
    return std::nullopt;

  auto next =
      op.getYieldOp().getOperand(loop.counter.getArgNumber()).getDefiningOp<arith::AddIOp>();
  auto current = next ? dyn_cast<BlockArgument>(next.getLhs()) : nullptr;
  if (!current || current.getOwner() != op.getAfterBody() ||
      test.getArgs()[current.getArgNumber()] != loop.counter ||
      !matchPattern(next.getRhs(), m_ConstantInt(&loop.step)) || !loop.step.isStrictlyPositive() ||
      !findEnd(loop, compare.getPredicate(), op.getInits()[loop.counter.getArgNumber()]))
    return std::nullopt;
  return loop;
}

/// The counter is carried as well, since its value after the loop is the first to fail the test.
static LogicalResult whileToFor(scf::WhileOp op, PatternRewriter &rewriter) {
  const std::optional<CountedLoop> counted = matchCountedLoop(op);
  if (!counted)
    return failure();
  const Location loc = op.getLoc();
  Type type = counted->counter.getType();
  const Value end = rewriter.createOrFold<arith::AddIOp>(
      loc, counted->end, arith::ConstantIntOp::create(rewriter, loc, type, counted->slack));
  auto loop = scf::ForOp::create(
      rewriter, loc, op.getInits()[counted->counter.getArgNumber()], end,
      arith::ConstantIntOp::create(rewriter, loc, type, counted->step), op.getInits(),
      [](OpBuilder &, Location, Value, ValueRange) {}, counted->isUnsigned);
  loop->setDiscardableAttrs(op->getDiscardableAttrDictionary());

  IRMapping inside;
  IRMapping after;
  inside.map(op.getBeforeArguments(), loop.getRegionIterArgs());
  inside.map(counted->counter, loop.getInductionVar());
  after.map(op.getBeforeArguments(), loop.getResults());
  auto forwarded = [&](const IRMapping &mapping) {
    return llvm::map_to_vector(op.getConditionOp().getArgs(),
                               [&](Value value) { return mapping.lookupOrDefault(value); });
  };
  for (Operation &inner : *op.getBeforeBody()) {
    if (!isDebugOp(&inner))
      continue;
    rewriter.setInsertionPoint(op);
    rewriter.clone(inner, after);
    rewriter.setInsertionPointToEnd(loop.getBody());
    rewriter.clone(inner, inside);
  }
  rewriter.mergeBlocks(op.getAfterBody(), loop.getBody(), forwarded(inside));
  rewriter.replaceOp(op, forwarded(after));
  return success();
}

void populateLoopPatterns(RewritePatternSet &patterns) {
  patterns.add(hoistFromTest).add(whileToFor);
}

} // namespace kernelc::simt
