// What a term means.

#include "kernelc/Analysis/Prover/Term.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kernelc::prover {

static Number evaluateAnd(const Number &a, const Number &b) {
  if (a == 0 || b == -1)
    return a;
  if (b == 0 || a == -1)
    return b;
  const Number word = powerOfTwo(32);
  return evaluateAnd(floorDiv(a, word), floorDiv(b, word)) * word +
         (static_cast<int64_t>(mod(a, word)) & static_cast<int64_t>(mod(b, word)));
}

static Number evaluateScramble(mlir::Operation *op, ArrayRef<Number> operands) {
  const unsigned width = op->getResult(0).getType().getIntOrFloatBitWidth();
  const Number a = mod(operands.front(), powerOfTwo(width)),
               b = mod(operands.back(), powerOfTwo(width));
  if (isa<mlir::arith::MulIOp>(op))
    return mod(a * b, powerOfTwo(width));
  if (isa<mlir::arith::AndIOp>(op))
    return evaluateAnd(a, b);
  if (operands.size() == 2)
    return a + b - (isa<mlir::arith::XOrIOp>(op) ? 2 : 1) * evaluateAnd(a, b);
  Number reversed, rest = a;
  for (unsigned bit = 0; bit < width; ++bit, rest /= 2)
    reversed = 2 * reversed + rest % 2;
  return reversed;
}

Number evaluate(const Node &node, ArrayRef<Number> operands) {
  const Number zero(0);
  auto isTrue = [](const Number &value) { return value != 0; };
  switch (node.kind) {
  case Kind::Sum: {
    Number total = node.constant;
    for (auto [operand, coefficient] : zip(operands, node.coefficients))
      total += operand * coefficient;
    return total;
  }
  case Kind::Product: {
    Number product(1);
    for (const Number &factor : operands)
      product *= factor;
    return product;
  }
  case Kind::Div:
    return operands[1] > 0 ? floorDiv(operands[0], operands[1]) : zero;
  case Kind::Mod:
    return operands[1] > 0 ? mod(operands[0], operands[1]) : zero;
  case Kind::Quot:
    return operands[1] != 0 ? operands[0] / operands[1] : zero;
  case Kind::Rem:
    return operands[1] != 0 ? operands[0] - operands[0] / operands[1] * operands[1] : zero;
  case Kind::BitAnd:
    return evaluateAnd(operands[0], operands[1]);
  case Kind::BitXor:
    return operands[0] + operands[1] - 2 * evaluateAnd(operands[0], operands[1]);
  case Kind::Power:
    return powerOfTwo(static_cast<int64_t>(std::clamp(operands[0], zero, operands[1])));
  case Kind::Choice:
    return operands[isTrue(operands[0]) ? 1 : 2];
  case Kind::Wrapping:
    return operands[1];
  case Kind::AtMostZero:
    return Number(operands[0] <= 0);
  case Kind::IsZero:
    return Number(operands[0] == 0);
  case Kind::NonZero:
    return Number(operands[0] != 0);
  case Kind::All:
    return Number(all_of(operands, isTrue));
  case Kind::Any:
    return Number(any_of(operands, isTrue));
  case Kind::Symbol:
    return evaluateScramble(node.symbol->definition, operands);
  }
  llvm_unreachable("unknown kind of term");
}

Number Valuation::evaluate(Term term, function_ref<Number(Term)> choose) {
  if (auto found = values.find(term); found != values.end())
    return found->second;
  term->budget->spend(1);
  std::vector<Number> operands;
  for (const Term operand : term->operands)
    operands.push_back(evaluate(operand, choose));
  if (term->kind != Kind::Symbol || term->is(Symbol::Role::Scrambled))
    return values[term] = prover::evaluate(*term, operands);
  auto [entry, isNew] = functions.try_emplace({term->symbol, std::move(operands)});
  if (isNew)
    entry->second =
        std::clamp(choose ? choose(term) : Number(0), term->range.low, term->range.high);
  return values[term] = entry->second;
}

} // namespace kernelc::prover
