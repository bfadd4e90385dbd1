// Only the checker may read requirements and overflow flags, which hold in exact arithmetic. What
// a requirement says without arithmetic that may overflow is true for the optimiser too.

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_DROPASSUMPTIONSPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// Whether it is an extent, a constant, or such a one's remainder by a positive constant.
static bool isPlainTerm(Value value) {
  Operation *op = value.getDefiningOp();
  if (APInt divisor; isa_and_nonnull<arith::RemSIOp, arith::RemUIOp, arith::AndIOp>(op))
    return matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) &&
           divisor.isStrictlyPositive() && isPlainTerm(op->getOperand(0));
  return isa_and_nonnull<ExtentOp>(op) || matchPattern(value, m_Constant());
}

static Value copyTerm(OpBuilder &builder, Value term) {
  IRMapping mapping;
  for (const Value operand : term.getDefiningOp()->getOperands())
    if (operand.getType().isInteger())
      mapping.map(operand, copyTerm(builder, operand));
  return builder.clone(*term.getDefiningOp(), mapping)->getResult(0);
}

/// Tells LLVM of each comparison of plain terms that `condition` joins with `&&`.
static void keepComparisons(OpBuilder &builder, Value condition) {
  Operation *op = condition.getDefiningOp();
  SmallVector<Value, 2> parts;
  if (auto both = dyn_cast_or_null<arith::AndIOp>(op)) {
    parts = {both.getLhs(), both.getRhs()};
  } else if (auto choice = dyn_cast_or_null<arith::SelectOp>(op)) {
    if (matchPattern(choice.getFalseValue(), m_Zero()))
      parts = {choice.getCondition(), choice.getTrueValue()};
  } else if (auto branch = dyn_cast_or_null<scf::IfOp>(op)) {
    const unsigned result = cast<OpResult>(condition).getResultNumber();
    if (matchPattern(branch.elseYield().getOperand(result), m_Zero()))
      parts = {branch.getCondition(), branch.thenYield().getOperand(result)};
  } else if (isa_and_nonnull<arith::CmpIOp>(op) && llvm::all_of(op->getOperands(), isPlainTerm)) {
    LLVM::AssumeOp::create(builder, op->getLoc(), copyTerm(builder, condition));
  }
  for (const Value part : parts)
    keepComparisons(builder, part);
}

namespace {

struct DropAssumptionsPass : impl::DropAssumptionsPassBase<DropAssumptionsPass> {
  void runOnOperation() override {
    for (RequireOp require : getOperation().getOps<RequireOp>()) {
      OpBuilder builder(require);
      keepComparisons(builder, require.getCondition());
    }
    getOperation().walk([](Operation *op) {
      if (isa<RequireOp>(op))
        op->erase();
      else if (auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
               flagged && !removeMark<ProvedMark>(op))
        op->setAttr(flagged.getIntegerOverflowAttrName(),
                    arith::IntegerOverflowFlagsAttr::get(op->getContext(),
                                                         arith::IntegerOverflowFlags::none));
    });
    cleanUp(getOperation());
  }
};

} // namespace
} // namespace kernelc::simt
