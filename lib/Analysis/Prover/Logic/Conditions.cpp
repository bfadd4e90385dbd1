// Comparisons and logic. Negation is pushed down to the comparisons.

#include "kernelc/Analysis/Prover/Term.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kernelc::prover {

/// Looks through the integer flags that structured control flow leaves: `(c ? 1 : 2) == 1` is `c`.
Term Terms::compareChoice(Term a, Kind comparison) {
  const Polynomial polynomial(a);
  if (polynomial.parts.size() != 1)
    return nullptr;
  const Term flag = polynomial.parts[0].monomial;
  if (flag->kind != Kind::Choice || flag->range.high - flag->range.low > 64 || flag->depth > 48 ||
      !(flag->operands[1]->isConstant() || flag->operands[2]->isConstant()))
    return nullptr;
  auto compare = [&](Term value) {
    const Term side =
        add(scale(value, polynomial.parts[0].coefficient), number(polynomial.constant));
    return comparison == Kind::IsZero ? isZero(side) : atMostZero(side);
  };
  return choice(flag->operands[0], compare(flag->operands[1]), compare(flag->operands[2]));
}

Term Terms::atMostZero(Term a) {
  const Interval range = getRange(a);
  if (range.high <= 0 || range.low > 0)
    return truth(range.high <= 0);
  if (const Term simpler = compareChoice(a, Kind::AtMostZero))
    return simpler;
  Polynomial reduced(a);
  const Number content = reduced.getContent();
  reduced.constant = ceilDiv(reduced.constant, content);
  for (Polynomial::Part &part : reduced.parts)
    part.coefficient /= content;
  return make(Kind::AtMostZero, sum(std::move(reduced)));
}

/// If `|y| < g`, then `g * x + y` is 0 only if both `x` and `y` are.
Term Terms::compareDigits(Term a) {
  const Polynomial whole(a);
  for (const Polynomial::Part &candidate : whole.parts) {
    const Number base = abs(candidate.coefficient);
    if (base == 1)
      continue;
    Polynomial low;
    for (const Polynomial::Part &part : whole.parts)
      if (part.coefficient % base != 0)
        low.parts.push_back(part);
    low.constant = whole.constant;
    const Term rest = sum(std::move(low));
    const Interval range = getRange(rest);
    const Number carry = ceilDiv(range.low, base);
    if (carry > floorDiv(range.high, base))
      return truth(false);
    if (carry == floorDiv(range.high, base))
      return all({eq(rest, number(carry * base)), isZero(add(sub(a, rest), number(carry * base)))});
  }
  return nullptr;
}

Term Terms::isZero(Term a) {
  if (a->isConstant())
    return truth(a->constant == 0);
  const auto [key, factor] = getBoundKey(a);
  if (a->constant % factor != 0)
    return truth(false);
  if (const Term simpler = compareChoice(a, Kind::IsZero))
    return simpler;
  const Term reduced = add(key, number(a->constant / factor));
  const Term result = make(Kind::IsZero, reduced);
  if (const std::optional<bool> decided = decide(result))
    return truth(*decided);
  const Term digits = compareDigits(reduced);
  return digits ? digits : result;
}

Term Terms::eq(Term a, Term b) {
  return a->isCondition() ? choice(a, b, negate(b)) : isZero(sub(a, b));
}

Term Terms::eq(ArrayRef<Term> a, ArrayRef<Term> b) {
  SmallVector<Term> equalities;
  for (auto [left, right] : zip_equal(a, b))
    equalities.push_back(left == right ? truth(true) : eq(left, right));
  return all(equalities);
}

Term Terms::within(Term a, const Interval &range) {
  return all({le(number(range.low), a), le(a, number(range.high))});
}

Term Terms::stateRange(Term a, const Interval &range) {
  if (a->isConstant())
    return within(a, range);
  return all({make(Kind::AtMostZero, sub(number(range.low), a)),
              make(Kind::AtMostZero, sub(a, number(range.high)))});
}

/// Uses no assumptions, so that its results can be kept.
Term Terms::negate(Term condition) {
  if (const Term result = negations.lookup(condition))
    return result;
  Term result = nullptr;
  if (condition->kind == Kind::AtMostZero) {
    result = make(Kind::AtMostZero, sub(number(1), condition->operands[0]));
  } else if (condition->kind < Kind::All) {
    result =
        make(condition->kind == Kind::IsZero ? Kind::NonZero : Kind::IsZero, condition->operands);
  } else {
    SmallVector<Term> operands;
    for (const Term operand : condition->operands)
      operands.push_back(negate(operand));
    sort(operands, [](Term a, Term b) { return a->id < b->id; });
    result = make(condition->kind == Kind::All ? Kind::Any : Kind::All, operands);
  }
  negations[result] = condition;
  return negations[condition] = result;
}

Term Terms::connect(Kind kind, ArrayRef<Term> conditions) {
  auto isOlder = [](Term a, Term b) { return a->id < b->id; };
  const Term absorbing = truth(kind == Kind::Any);
  SmallVector<Term> operands;
  for (const Term condition : conditions) {
    if (condition == absorbing)
      return absorbing;
    append_range(operands, condition->kind == kind ? ArrayRef<Term>(condition->operands)
                                                   : ArrayRef(condition));
  }
  sort(operands, isOlder);
  operands.erase(unique(operands), operands.end());
  auto isPresent = [&](Term term) { return binary_search(operands, term, isOlder); };
  auto isRefuted = [&](Term term) { return isPresent(negate(term)); };

  // `a && (!a || b)` is `a && b`, and `a && (a || b)` is `a`.
  SmallVector<Term> kept;
  bool changed = false;
  for (const Term operand : operands) {
    if (isRefuted(operand))
      return absorbing;
    if (operand->kind < Kind::All) {
      kept.push_back(operand);
    } else if (none_of(operand->operands, isPresent)) {
      SmallVector<Term> inner(operand->operands.begin(), operand->operands.end());
      erase_if(inner, isRefuted);
      changed |= inner.size() < operand->operands.size();
      kept.push_back(inner.size() < operand->operands.size() ? connect(operand->kind, inner)
                                                             : operand);
    }
  }
  if (changed)
    return connect(kind, kept);
  return kept.size() == 1 ? kept[0] : make(kind, kept);
}

Term Terms::choice(Term condition, Term then, Term otherwise) {
  if (then == otherwise)
    return then;
  if (const std::optional<bool> decided = decide(condition))
    return *decided ? then : otherwise;
  if (then->isCondition()) {
    if (then->isTrue() || otherwise->isTrue())
      return then->isTrue() ? any({condition, otherwise}) : implies(condition, then);
    return any({all({condition, then}), all({negate(condition), otherwise})});
  }
  return make(Kind::Choice, {condition, then, otherwise});
}

} // namespace kernelc::prover
