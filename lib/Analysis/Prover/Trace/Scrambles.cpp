// The steps of hashes and bit tricks. As arithmetic they would be long sums of quotients, on which
// every question is slow. Either reading is exact, so the choice between them need not be right.
#include "Trace/Tracer.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::prover {

/// Below this, enumeration and the lemmas do better.
static constexpr int64_t leastScrambled = 1 << 12;

/// Whether `value` is `source` with its bits moved.
static bool isMoved(Value value, Value source) {
  Operation *op = value.getDefiningOp();
  const bool moves = isa_and_nonnull<arith::ShLIOp, arith::ShRUIOp, arith::ShRSIOp>(op) &&
                     matchPattern(op->getOperand(1), m_Constant());
  return moves && op->getOperand(0) == source;
}

/// A factor that spreads bits, and a mask that picks several runs of them.
static bool isScattered(Value value) {
  APInt bits;
  return matchPattern(value, m_ConstantInt(&bits)) && !bits.isShiftedMask() &&
         !(~bits).isShiftedMask() && !bits.isZero();
}

bool Tracer::traceScramble(Operation *op) {
  const Value result = op->getResult(0);
  if (!isa<arith::XOrIOp, arith::OrIOp, arith::AndIOp, arith::MulIOp, LLVM::BitReverseOp>(op) ||
      isContract || !result.getType().isInteger() || result.getType().getIntOrFloatBitWidth() > 64)
    return false;
  const Value a = op->getOperands().front(), b = op->getOperands().back();
  if (get(a)->isKnownAtLaunch() && get(b)->isKnownAtLaunch())
    return false;
  const bool followsOne = get(a)->has(HasScramble) || get(b)->has(HasScramble);
  const bool isLarge = !Interval::of(0, leastScrambled).contains(terms.getRange(get(a)));
  bool scrambles = isLarge;
  if (isa<arith::XOrIOp, arith::OrIOp>(op))
    scrambles = followsOne || (isLarge && (isMoved(a, b) || isMoved(b, a)));
  else if (isa<arith::AndIOp>(op))
    scrambles = isScattered(b) && (followsOne || (isLarge && a.getDefiningOp<arith::MulIOp>()));
  else if (isa<arith::MulIOp>(op))
    scrambles = followsOne && isScattered(b) && !isSignedArithmetic(op);
  if (!scrambles)
    return false;

  const SmallVector<Term> operands =
      llvm::map_to_vector(op->getOperands(), [&](Value value) { return read(value, false); });
  Interval range = Interval::ofType(result.getType().getIntOrFloatBitWidth(), /*isSigned=*/false);
  if (isa<arith::AndIOp>(op))
    range.high = operands[1]->constant;
  // One function for all like ops, so that equal keys have equal hashes.
  const Symbol *&function = scrambleFunctions[{op->getName(), result.getType(),
                                               isa<arith::AndIOp>(op) ? operands[1] : nullptr}];
  if (!function)
    function = terms.declare({.role = Symbol::Role::Scrambled,
                              .name = op->getName().stripDialect().str(),
                              .range = range,
                              .definition = op});
  const Term term = terms.apply(function, operands);
  if (isa<arith::XOrIOp, arith::OrIOp>(op)) {
    const Number most =
        std::max(terms.getRange(operands[0]).high, terms.getRange(operands[1]).high);
    if (most < range.high / 2)
      addInvariant(
          terms.lt(term, terms.number(powerOfTwo(getSignedWidth(std::max(most, Number(1))) - 1))),
          function);
  }
  define(result, term, /*isSigned=*/false);
  return true;
}

} // namespace kernelc::prover
