#include "kernelc/Analysis/Prover/IntegerModel.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::prover {

bool isSignedArithmetic(Operation *op) {
  return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) &&
         cast<arith::ArithIntegerOverflowFlagsInterface>(op).hasNoSignedWrap();
}

bool IntegerModel::isSigned(Value value) const {
  // A counter cannot wrap in the sense of its loop's own comparison.
  if (scf::ForOp loop = scf::getForInductionVarOwner(value);
      loop && value == loop.getInductionVar())
    return !loop.getUnsignedCmp();
  return !unsignedValues.contains(value);
}

bool IntegerModel::readsAsSigned(OpOperand &operand) const {
  Operation *op = operand.getOwner();
  if (isSignedArithmetic(op))
    return true;
  if (!matchPattern(operand.get(), m_Constant()))
    return isSigned(operand.get());
  // An unsigned `n - 1` arrives as an addition of -1.
  return isSigned(op->getResult(0)) || (isa<arith::AddIOp>(op) && operand.getOperandNumber() == 1);
}

Operation *getFrozenShift(Operation *op) {
  Operation *shift = isa<LLVM::FreezeOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr;
  return isa_and_nonnull<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(shift) &&
                 shift->getResult(0).getType().isInteger()
             ? shift
             : nullptr;
}

bool isAtomicAddition(Operation *op) {
  auto update = dyn_cast<simt::AtomicUpdateOp>(op);
  return update && update.getKind() == LLVM::AtomicBinOp::add && update.getType().isInteger();
}

} // namespace kernelc::prover
