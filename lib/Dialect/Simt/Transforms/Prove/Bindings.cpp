// A fact that a proof used binds every later pass, so it is written into the IR.

#include "Prove.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace kernelc::simt {

/// Sorts the two operands of a commutative float op by their bits. Two lanes that hold them the
/// other way round then compute the very same thing: neither can fuse its own product into the op,
/// nor prefer its own zero or NaN.
static void sortOperands(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  const Type type = op->getOperand(0).getType(), word = builder.getI32Type();
  const Value a = arith::BitcastOp::create(builder, word, op->getOperand(0)),
              b = arith::BitcastOp::create(builder, word, op->getOperand(1));
  op->setOperand(0, arith::BitcastOp::create(builder, type, arith::MinUIOp::create(builder, a, b)));
  op->setOperand(1, arith::BitcastOp::create(builder, type, arith::MaxUIOp::create(builder, a, b)));
}

void applyBindings(const prover::Bindings &bindings) {
  for (Operation *loop : bindings.keptLoops) {
    auto builder = OpBuilder::atBlockTerminator(&loop->getRegions().back().front());
    KeepLoopOp::create(builder, loop->getLoc());
  }
  for (Operation *sum : bindings.unfused)
    setMark<UnfusedMark>(sum);
  for (Operation *collective : bindings.together)
    setMark<TogetherMark>(collective);
  for (Operation *step : bindings.symmetric)
    sortOperands(step);
}

} // namespace kernelc::simt
