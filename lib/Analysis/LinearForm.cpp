#include "kernelc/Analysis/LinearForm.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc {

static std::optional<int64_t> getConstant(Value value) {
  APInt constant;
  return matchPattern(value, m_ConstantInt(&constant)) ? constant.trySExtValue() : std::nullopt;
}

void LinearForm::add(Value value, uint64_t factor, unsigned depth) {
  constexpr unsigned maxDepth = 10;
  Operation *op = depth++ < maxDepth ? value.getDefiningOp() : nullptr;
  const std::optional<int64_t> right =
      op && op->getNumOperands() == 2 ? getConstant(op->getOperand(1)) : std::nullopt;

  if (const std::optional<int64_t> own = getConstant(value)) {
    constant += factor * *own;
  } else if (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op)) {
    add(op->getOperand(0), factor, depth);
  } else if (isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op)) {
    add(op->getOperand(0), factor, right ? depth - 1 : depth); // A chain does not branch out.
    add(op->getOperand(1), isa<arith::SubIOp>(op) ? -factor : factor, depth);
  } else if (right && isa<arith::MulIOp>(op)) {
    add(op->getOperand(0), factor * *right, depth);
  } else if (right && isa<arith::ShLIOp>(op)) {
    add(op->getOperand(0), factor << (*right & 63), depth);
  } else if ((terms[value] += factor) == 0) {
    terms.erase(value);
  }
}

std::optional<int64_t> LinearForm::getDistance(const LinearForm &other) const {
  if (terms != other.terms)
    return std::nullopt;
  return static_cast<int64_t>(constant - other.constant);
}

} // namespace kernelc
