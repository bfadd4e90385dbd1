// Evaluates a launch's conditions as mathematics would. An overflow must not make a false
// requirement true, and nothing in one may crash the host.

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::simt {
namespace {

/// Past this many bits, operands must fit their C++ type again.
constexpr unsigned maxWidth = 512;

class Widener {
public:
  Widener(Operation *op, StringAttr what, DenseMap<Value, Value> &exact)
      : op(op), what(what), exact(exact), builder(op->getLoc(), op) {}

  void run();

private:
  bool widen();
  void narrowOperands();
  void checkUnsigned();
  void checkDefined();

  Value getExact(Value value) const { return exact.lookup_or(value, value); }
  Value resize(Value value, unsigned width, bool isSigned = true);
  Value constant(Type type, int64_t value) {
    return arith::ConstantIntOp::create(builder, type, value);
  }
  Value compare(Predicate predicate, Value a, Value b) {
    return arith::CmpIOp::create(builder, predicate, a, b);
  }
  Value fits(Value value, unsigned width, bool isSigned);
  void check(Value holds, const Twine &problem);

  Operation *op;
  StringAttr what;
  /// For a result that may have overflowed, its true value in a wider type.
  DenseMap<Value, Value> &exact;
  ImplicitLocOpBuilder builder;
};

} // namespace

static unsigned getWidth(Value value) { return value.getType().getIntOrFloatBitWidth(); }

static bool isSignedArithmetic(Operation *op) {
  auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
  return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) && flagged.hasNoSignedWrap();
}

static bool readsAsSigned(Operation *op) {
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return compare.getPredicate() >= Predicate::slt && compare.getPredicate() <= Predicate::sge;
  return isSignedArithmetic(op) || isa<arith::ExtSIOp, arith::DivSIOp, arith::RemSIOp,
                                       arith::MinSIOp, arith::MaxSIOp, arith::SIToFPOp>(op);
}

Value Widener::resize(Value value, unsigned width, bool isSigned) {
  Type type = builder.getIntegerType(width);
  if (width < getWidth(value))
    return arith::TruncIOp::create(builder, type, value);
  if (width == getWidth(value))
    return value;
  return isSigned ? Value(arith::ExtSIOp::create(builder, type, value))
                  : Value(arith::ExtUIOp::create(builder, type, value));
}

Value Widener::fits(Value value, unsigned width, bool isSigned) {
  return compare(Predicate::eq, resize(resize(value, width), getWidth(value), isSigned), value);
}

void Widener::check(Value holds, const Twine &problem) {
  CheckOp::create(builder, holds, Fault::overflow, (what.getValue() + " " + problem).str(), {});
}

/// Redoes a signed operation in enough bits. The original is left for users that need it narrow.
bool Widener::widen() {
  auto comparison = dyn_cast<arith::CmpIOp>(op);
  const bool isEquality = comparison && comparison.getPredicate() <= Predicate::ne;
  if (!(readsAsSigned(op) || isEquality) || isa<arith::SIToFPOp>(op))
    return false;
  const SmallVector<Value> operands =
      llvm::map_to_vector(op->getOperands(), [&](Value v) { return getExact(v); });
  if (isa<arith::ExtSIOp>(op)) {
    exact[op->getResult(0)] = operands[0];
    return true;
  }
  const unsigned widest = std::max(getWidth(operands[0]), getWidth(operands[1]));
  unsigned width = isa<arith::MulIOp>(op) ? getWidth(operands[0]) + getWidth(operands[1]) : widest;
  width += isa<arith::AddIOp, arith::SubIOp, arith::DivSIOp, arith::RemSIOp>(op) ? 1 : 0;
  if (width > maxWidth) {
    narrowOperands();
    for (const Value operand : op->getOperands())
      exact.erase(operand);
    return widen();
  }
  const SmallVector<Value> wide{resize(operands[0], width), resize(operands[1], width)};
  // The IR does not say whether the other side of an equation is signed. Where that decides, an
  // overflowed result has been converted to unsigned.
  if (isEquality && getWidth(op->getOperand(0)) > 1 && width > getWidth(op->getOperand(0))) {
    const unsigned narrow = getWidth(op->getOperand(0));
    auto asUnsigned = [&](Value value) {
      return resize(resize(value, narrow), width, /*isSigned=*/false);
    };
    for (const unsigned side : {0, 1})
      if (!exact.contains(op->getOperand(side)))
        check(arith::OrIOp::create(builder, compare(Predicate::eq, wide[0], wide[1]),
                                   compare(Predicate::ne, asUnsigned(wide[side]), wide[1 - side])),
              "overflows");
  }
  if (isa<arith::DivSIOp, arith::RemSIOp>(op))
    check(compare(Predicate::ne, wide[1], constant(wide[1].getType(), 0)), "divides by zero");
  Operation *redone = builder.clone(*op);
  redone->setOperands(wide);
  Value result = redone->getResult(0);
  if (comparison) {
    comparison.replaceAllUsesWith(result);
    return true;
  }
  result.setType(wide[0].getType());
  const Value narrow = resize(result, getWidth(op->getResult(0)));
  op->getResult(0).replaceAllUsesWith(narrow);
  exact[narrow] = result;
  return true;
}

void Widener::narrowOperands() {
  for (OpOperand &operand : op->getOpOperands()) {
    const Value wide = exact.lookup(operand.get());
    if (!wide)
      continue;
    const unsigned width = getWidth(operand.get());
    if (getWidth(wide) > width)
      check(fits(wide, width, /*isSigned=*/true), "overflows");
    operand.set(resize(wide, width));
  }
}

void Widener::checkUnsigned() {
  const bool shifts = isa<arith::ShLIOp>(op);
  if (!shifts && !isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::TruncIOp>(op))
    return;
  const unsigned width = getWidth(op->getResult(0));
  const bool isReadAsSigned = llvm::any_of(op->getUsers(), readsAsSigned);
  if (isa<arith::TruncIOp>(op)) {
    Value holds = fits(op->getOperand(0), width, /*isSigned=*/true);
    if (!isReadAsSigned)
      holds =
          arith::OrIOp::create(builder, holds, fits(op->getOperand(0), width, /*isSigned=*/false));
    return check(holds, "overflows");
  }
  // Clang spells an unsigned `n--` as an addition of -1.
  const bool addsConstant = isa<arith::AddIOp>(op) && matchPattern(op->getOperand(1), m_Constant());
  const SmallVector<Value> wide{resize(op->getOperand(0), 2 * width, false),
                                resize(op->getOperand(1), 2 * width, addsConstant)};
  Operation *redone = builder.clone(*op);
  redone->setOperands(wide);
  redone->getResult(0).setType(wide[0].getType());
  check(fits(redone->getResult(0), width, shifts && isReadAsSigned), "overflows");
}

/// Restores the checks that kept these ops from crashing in the kernel.
void Widener::checkDefined() {
  if (isa<arith::DivUIOp, arith::RemUIOp>(op)) {
    check(compare(Predicate::ne, op->getOperand(1), constant(op->getOperand(1).getType(), 0)),
          "divides by zero");
  } else if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op)) {
    const Value amount = op->getOperand(1);
    check(compare(Predicate::ult, amount, constant(amount.getType(), getWidth(amount))),
          "shifts too far");
  } else if (auto magnitude = dyn_cast<LLVM::AbsOp>(op)) {
    const Value least = arith::ConstantIntOp::create(builder, magnitude.getType(),
                                                     APInt::getSignedMinValue(getWidth(magnitude)));
    check(compare(Predicate::ne, magnitude.getIn(), least), "overflows");
  } else if (auto load = dyn_cast<LoadOp>(op)) {
    const int64_t last = load.getBuffer().getType().getBytes() - getStoredBytes(load.getType());
    check(compare(Predicate::ult, load.getOffset(),
                  constant(builder.getI64Type(), std::max<int64_t>(last + 1, 0))),
          "reads outside an array");
  }
}

void Widener::run() {
  const bool onIntegers =
      llvm::all_of(op->getOperandTypes(), [](Type type) { return !isa<VectorType>(type); });
  if (onIntegers && widen())
    return;
  narrowOperands();
  if (onIntegers) {
    checkDefined();
    checkUnsigned();
  }
}

void makeArithmeticExact(KernelOp check, function_ref<StringAttr(Operation *)> what) {
  SmallVector<std::pair<Operation *, StringAttr>> ops;
  check.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (const StringAttr purpose =
            what(op->hasTrait<OpTrait::IsTerminator>() ? op->getParentOp() : op))
      ops.emplace_back(op, purpose);
  });
  DenseMap<Value, Value> exact;
  for (auto [op, purpose] : ops)
    Widener(op, purpose, exact).run();
}

} // namespace kernelc::simt
