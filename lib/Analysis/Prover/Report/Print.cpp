// Terms as text.

#include "kernelc/Analysis/Prover/Term.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;

namespace kernelc::prover {

namespace {
/// Terms share subterms, so the text of a deep one could be huge.
class Printer {
public:
  std::string print(Term term);

private:
  std::string nested(Term term);
  std::string printSum(const Polynomial &sum);
  std::string printComparison(Term term, StringRef sign);
  std::string printChoice(Term term);
  std::string join(Term term, StringRef separator);

  int budget = 400;
};
} // namespace

std::string Printer::nested(Term term) {
  const bool isPlain = term->kind == Kind::Symbol || term->isConstant() ||
                       (term->isCondition() && term->kind < Kind::All);
  const std::string text = print(term);
  return isPlain || term->kind == Kind::Choice ? text : "(" + text + ")";
}

std::string Printer::join(Term term, StringRef separator) {
  return llvm::join(map_to_vector(term->operands, [&](Term operand) { return nested(operand); }),
                    separator);
}

std::string Printer::printSum(const Polynomial &sum) {
  std::string text;
  auto append = [&](const Number &coefficient, Term monomial) {
    text += coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
    if (!monomial || abs(coefficient) != 1)
      text += toString(abs(coefficient)) + (monomial ? " * " : "");
    if (monomial)
      text +=
          monomial->kind == Kind::Product || (abs(coefficient) == 1 && monomial->kind <= Kind::Rem)
              ? print(monomial)
              : nested(monomial);
  };
  for (const bool positive : {true, false})
    for (const auto &[monomial, coefficient] : sum.parts)
      if ((coefficient > 0) == positive)
        append(coefficient, monomial);
  if (sum.constant != 0 || text.empty())
    append(sum.constant, nullptr);
  return text;
}

std::string Printer::printComparison(Term term, StringRef sign) {
  const Polynomial whole(term->operands[0]);
  Polynomial left, right;
  for (const auto &[monomial, coefficient] : whole.parts)
    (coefficient > 0 ? left : right).add(monomial, abs(coefficient));
  Number constant = whole.constant;
  if (sign == " <= " && constant == 1) {
    sign = " < ";
    constant = 0;
  }
  if (left.parts.empty() || (constant > 0 && !right.parts.empty()))
    left.constant = constant;
  else
    right.constant = -constant;
  return printSum(left) + sign.str() + printSum(right);
}

std::string Printer::printChoice(Term term) {
  const Term condition = term->operands[0], then = term->operands[1], otherwise = term->operands[2];
  for (const int sign : {1, -1}) {
    if (condition->kind != Kind::AtMostZero)
      break;
    // It is a minimum or maximum if the condition compares the two sides.
    Polynomial difference;
    difference.add(then, Number(sign));
    difference.add(otherwise, Number(-sign));
    difference.add(condition->operands[0], Number(-1));
    auto cancels = [&](const Polynomial::Part &part) {
      Number total;
      for (const Polynomial::Part &other : difference.parts)
        total += other.monomial == part.monomial ? other.coefficient : Number(0);
      return total == 0;
    };
    if (all_of(difference.parts, cancels) &&
        (difference.constant == 0 || difference.constant == -1))
      return (sign > 0 ? "min(" : "max(") + print(then) + ", " + print(otherwise) + ")";
  }
  return "(" + print(condition) + " ? " + print(then) + " : " + print(otherwise) + ")";
}

std::string Printer::print(Term term) {
  if (--budget < 0)
    return "...";
  switch (term->kind) {
  case Kind::Sum:
    return printSum(Polynomial(term));
  case Kind::Product:
    return join(term, " * ");
  case Kind::Symbol:
    return term->symbol->name + (term->operands.empty() ? "" : "(" + join(term, ", ") + ")");
  case Kind::Div:
  case Kind::Quot:
    return join(term, " / ");
  case Kind::Mod:
  case Kind::Rem:
    return join(term, " % ");
  case Kind::BitAnd:
    return join(term, " & ");
  case Kind::BitXor:
    return join(term, " ^ ");
  case Kind::Power:
    return "1 << " + nested(term->operands[0]);
  case Kind::Choice:
    return printChoice(term);
  case Kind::Wrapping:
    return "wrapped(" + print(term->operands[0]) + ")";
  case Kind::AtMostZero:
    return printComparison(term, " <= ");
  case Kind::IsZero:
    return printComparison(term, " == ");
  case Kind::NonZero:
    return printComparison(term, " != ");
  case Kind::All:
    return term->isTrue() ? "true" : join(term, " && ");
  case Kind::Any:
    return term->isFalse() ? "false" : join(term, " || ");
  }
  llvm_unreachable("unknown kind of term");
}

std::string toString(Term term) { return Printer().print(term); }

} // namespace kernelc::prover
