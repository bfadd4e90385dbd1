// Only the checker may read requirements and overflow flags, which hold in exact arithmetic. What
// a requirement says without any arithmetic is true for the optimiser too.

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_DROPASSUMPTIONSPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

static bool isExtentOrConstant(Value value) {
  return value.getDefiningOp<ExtentOp>() || matchPattern(value, m_Constant());
}

/// Tells LLVM of each comparison of extents and constants that `condition` joins with `&&`.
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
  } else if (isa_and_nonnull<arith::CmpIOp>(op) &&
             llvm::all_of(op->getOperands(), isExtentOrConstant)) {
    IRMapping mapping;
    for (const Value side : op->getOperands())
      builder.clone(*side.getDefiningOp(), mapping);
    LLVM::AssumeOp::create(builder, op->getLoc(), builder.clone(*op, mapping)->getResult(0));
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
