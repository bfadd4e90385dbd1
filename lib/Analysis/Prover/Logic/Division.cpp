// Division and bit operations. Wherever it can, a bit operation becomes a division.

#include "Logic/Digits.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kernelc::prover {

/// `a` as `first * divisor + second`, for a positive divisor.
std::pair<Term, Term> Terms::splitMultiples(Term a, Term divisor) {
  const Polynomial whole(a), by(divisor);
  Polynomial multiples;
  if (divisor->isConstant()) {
    multiples.constant = floorDiv(whole.constant, by.constant);
    for (const auto &[monomial, coefficient] : whole.parts)
      if (coefficient % by.constant == 0)
        multiples.add(monomial, coefficient / by.constant);
  } else if (by.parts.size() == 1 && by.constant == 0) {
    Term cofactor = a;
    for (const Term atom : getFactors(by.parts[0].monomial))
      cofactor = factorOut(cofactor, atom).first;
    const Number &coefficient = by.parts[0].coefficient;
    const auto [exact, rest] = splitMultiples(cofactor, number(abs(coefficient)));
    multiples.add(exact, Number(coefficient < 0 ? -1 : 1));
  }
  const Term quotient = sum(std::move(multiples));
  const Term rest = sub(a, mul(quotient, divisor));
  // The rest may lie between two multiples.
  const Interval range = getRange(rest);
  if (divisor->isConstant() &&
      floorDiv(range.low, by.constant) == floorDiv(range.high, by.constant)) {
    const Term extra = number(floorDiv(range.low, by.constant));
    return {add(quotient, extra), sub(rest, mul(extra, divisor))};
  }
  return {quotient, rest};
}

/// A factor `g` of `divisor` with `a = g * x + y` and `0 <= y < g`, so that `y` cannot carry.
static Number findCarrylessFactor(Terms &terms, Term a, const Number &divisor, Term &high) {
  const Polynomial whole(a);
  SmallVector<Number> candidates;
  for (const Polynomial::Part &part : whole.parts)
    candidates.push_back(gcd(abs(part.coefficient), divisor));
  sort(candidates, std::greater<>());
  for (const Number &factor : candidates) {
    if (factor == 1)
      break;
    Polynomial multiples;
    multiples.constant = floorDiv(whole.constant, factor);
    for (const auto &[monomial, coefficient] : whole.parts)
      if (coefficient % factor == 0)
        multiples.add(monomial, coefficient / factor);
    high = terms.sum(std::move(multiples));
    if (Interval{Number(0), factor - 1}.contains(
            terms.getRange(terms.sub(a, terms.scale(high, factor)))))
      return factor;
  }
  return Number(1);
}

/// `(i - i % n) / n` is `i / n`. Null unless `a` is a multiple of `b` in such a way.
static Term divideExactly(Terms &terms, Term a, Term b) {
  if (a->kind != Kind::Sum || b->kind == Kind::Sum || !terms.isZero(b)->isFalse())
    return nullptr;
  Term quotient = expandRemainders(terms, a);
  if (quotient == a)
    return nullptr;
  for (const Term factor : getFactors(b)) {
    const auto [cofactor, rest] = terms.factorOut(quotient, factor);
    if (rest != terms.number(0))
      return nullptr;
    quotient = cofactor;
  }
  return quotient;
}

Term Terms::div(Term a, Term b) {
  if (a->kind == Kind::Div && isNatural(a->operands[1]) && isNatural(b))
    return div(a->operands[0], mul(a->operands[1], b));
  if (!isPositive(b))
    return b->isConstant() ? number(0) : make(Kind::Div, {a, b});
  const auto [quotient, rest] = splitMultiples(a, b);
  if ((isNatural(rest) && lt(rest, b)->isTrue()) ||
      (rest->kind == Kind::Mod && rest->operands[1] == b))
    return quotient;
  if (const Term exact = divideExactly(*this, rest, b))
    return add(quotient, exact);
  if (!b->isConstant())
    return add(quotient, make(Kind::Div, {rest, b}));
  Term high = nullptr;
  if (const Number factor = findCarrylessFactor(*this, rest, b->constant, high); factor > 1)
    return add(quotient, div(high, number(b->constant / factor)));
  if (rest->kind == Kind::Div && rest->operands[1]->isConstant())
    return add(quotient, div(rest->operands[0], mul(rest->operands[1], b)));
  return add(quotient, make(Kind::Div, {rest, b}));
}

Term Terms::mod(Term a, Term b) {
  if (!isPositive(b))
    return b->isConstant() ? number(0) : make(Kind::Mod, {a, b});
  const Term rest = splitMultiples(a, b).second;
  if (isNatural(rest) && lt(rest, b)->isTrue())
    return rest;
  // A remainder by a multiple of `b` changes nothing here.
  if (!b->isConstant()) {
    const bool isRedundant = rest->kind == Kind::Mod && isPositive(rest->operands[1]) &&
                             splitMultiples(rest->operands[1], b).second == number(0);
    return isRedundant ? mod(rest->operands[0], b) : make(Kind::Mod, {rest, b});
  }
  Polynomial inner;
  const Polynomial whole(rest);
  inner.constant = whole.constant;
  for (const auto &[monomial, coefficient] : whole.parts) {
    const bool isRedundant = (monomial->kind == Kind::Mod || monomial->kind == Kind::Rem) &&
                             monomial->operands[1]->isConstant() &&
                             monomial->operands[1]->constant % b->constant == 0;
    inner.add(isRedundant ? monomial->operands[0] : monomial, coefficient);
  }
  if (const Term simpler = sum(std::move(inner)); simpler != rest)
    return mod(simpler, b);
  Term high = nullptr;
  if (const Number factor = findCarrylessFactor(*this, rest, b->constant, high); factor > 1)
    return add(rest, scale(sub(mod(high, number(b->constant / factor)), high), factor));
  return make(Kind::Mod, {rest, b});
}

Term Terms::quot(Term a, Term b) {
  if (b->isConstant() && b->constant <= 0)
    return b->constant == 0 ? b : neg(quot(a, neg(b)));
  if (a->kind == Kind::Quot)
    return quot(a->operands[0], mul(a->operands[1], b));
  if (isNatural(b) && isNatural(a))
    return div(a, b);
  if (isNatural(b) && isNatural(neg(a)))
    return neg(div(neg(a), b));
  if (b->isConstant())
    if (const auto [quotient, rest] = splitMultiples(a, b); rest == number(0))
      return quotient;
  if (const Term exact = divideExactly(*this, a, b))
    return exact;
  return make(Kind::Quot, {a, b});
}

Term Terms::rem(Term a, Term b) {
  if (b->isConstant() && b->constant <= 0)
    return b->constant == 0 ? b : rem(a, neg(b));
  if (isNatural(b) && isNatural(a))
    return mod(a, b);
  if (isNatural(b) && isNatural(neg(a)))
    return neg(mod(neg(a), b));
  return make(Kind::Rem, {a, b});
}

Term Terms::reduce(Term a, const Interval &range) {
  const Term low = number(range.low);
  return add(mod(sub(a, low), number(range.high - range.low + 1)), low);
}

Term Terms::bits(Term a, unsigned low, unsigned count) {
  return mod(div(a, number(powerOfTwo(low))), number(powerOfTwo(count)));
}

Term Terms::maskWith(Term a, const Number &mask) {
  if (mask < 0)
    return sub(a, maskWith(a, -mask - 1));
  Polynomial runs;
  unsigned position = 0;
  for (Number rest = mask; rest > 0;) {
    for (; rest % 2 == 0; rest /= 2)
      ++position;
    const unsigned low = position;
    for (; rest % 2 == 1; rest /= 2)
      ++position;
    runs.add(bits(a, low, position - low), powerOfTwo(low));
  }
  return sum(std::move(runs));
}

/// Whether `term` is certainly a power of two.
static bool isPowerOfTwo(Term term) {
  const Polynomial polynomial(term);
  return polynomial.parts.size() == 1 && polynomial.constant == 0 &&
         exactLog2(polynomial.parts[0].coefficient) &&
         all_of(getFactors(polynomial.parts[0].monomial),
                [](Term factor) { return factor->kind == Kind::Power; });
}

/// `a & b`, if that is plain arithmetic because of the form of `b`.
static Term maskByForm(Terms &terms, Term a, Term b) {
  if (isPowerOfTwo(terms.add(b, 1)))
    return terms.mod(a, terms.add(b, 1));
  if (isPowerOfTwo(terms.neg(b)))
    return terms.sub(a, terms.mod(a, terms.neg(b)));
  if (isPowerOfTwo(b))
    return terms.choice(terms.lt(terms.mod(a, terms.add(b, b)), b), terms.number(0), b);
  // All of `b` may lie below the lowest bit of `a`.
  const Polynomial high(a);
  const Number step = gcd(high.getContent(), abs(high.constant));
  const Interval low = terms.getRange(b);
  if (low.low >= 0 && low.low <= low.high && step % powerOfTwo(getSignedWidth(low.high) - 1) == 0)
    return terms.number(0);
  return nullptr;
}

Term Terms::bitAnd(Term a, Term b) {
  if (a->isConstant() || b->isConstant())
    return a->isConstant() ? maskWith(b, a->constant) : maskWith(a, b->constant);
  if (a == b)
    return a;
  for (auto [x, y] : {std::pair(a, b), std::pair(b, a)})
    if (const Term plain = maskByForm(*this, x, y))
      return plain;
  return make(Kind::BitAnd, {a->id < b->id ? a : b, a->id < b->id ? b : a});
}

Term Terms::bitOr(Term a, Term b) { return sub(add(a, b), bitAnd(a, b)); }

Term Terms::bitXor(Term a, Term b) {
  const Term common = bitAnd(a, b);
  if (common->isConstant() || a == b || (a->isConstant() && b->isConstant()))
    return sub(add(a, b), add(common, common));
  for (auto [x, y] : {std::pair(a, b), std::pair(b, a)}) {
    if (y == number(-1))
      return sub(y, x);
    // A flag that is toggled.
    if (y == number(1) && Interval::of(0, 1).contains(getRange(x)))
      return sub(y, x);
  }
  return make(Kind::BitXor, {a->id < b->id ? a : b, a->id < b->id ? b : a});
}

Term Terms::power(Term exponent, unsigned maxExponent) {
  const Interval range = getRange(exponent);
  const Term limit = number(maxExponent);
  if (range.low == range.high)
    return number(
        powerOfTwo(static_cast<int64_t>(std::clamp(range.low, Number(0), limit->constant))));
  // So that `1 << (s + 1)` is twice `1 << s`.
  const Number &offset = exponent->constant;
  const Term base = sub(exponent, number(offset));
  if (offset > 0 && offset <= maxExponent && range.high <= maxExponent && isNatural(base))
    return scale(make(Kind::Power, {base, limit}), powerOfTwo(static_cast<int64_t>(offset)));
  return make(Kind::Power, {exponent, limit});
}

} // namespace kernelc::prover
