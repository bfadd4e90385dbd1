#include "Digits.h"

#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace kernelc::prover {

/// If `digit` is smaller in size than `base`, a term whose sign it shares unless it is 0. Otherwise
/// null.
static Term getDigitSign(Terms &terms, Term digit, Term base, Term premises) {
  const Terms::Scope scope(terms);
  terms.assume(premises);
  const Term one = terms.number(1);
  if (terms.isNatural(digit) && terms.lt(digit, base)->isTrue())
    return one;
  if ((digit->kind != Kind::Mod && digit->kind != Kind::Rem) || digit->operands[1] != base)
    return nullptr;
  if (digit->kind == Kind::Mod)
    return terms.isPositive(base) ? one : nullptr;
  const Term dividend = digit->operands[0];
  if (!terms.isZero(base)->isFalse())
    return nullptr;
  if (terms.isNatural(dividend))
    return one;
  const bool isQuotient = dividend->kind == Kind::Quot && terms.isNatural(dividend->operands[0]) &&
                          dividend->operands[1]->isKnownAtLaunch();
  return isQuotient ? dividend->operands[1] : nullptr;
}

static SetVector<Term> findDivisions(Term polynomial) {
  SetVector<Term> found;
  for (const Polynomial::Part &part : Polynomial(polynomial).parts)
    for (const Term factor : getFactors(part.monomial))
      if (factor->kind >= Kind::Div && factor->kind <= Kind::Rem)
        found.insert(factor);
  return found;
}

Term expandRemainders(Terms &terms, Term polynomial) {
  constexpr size_t maxDivisions = 8;
  const SetVector<Term> divisions = findDivisions(polynomial);
  if (divisions.size() > maxDivisions)
    return polynomial;
  for (const Term division : divisions) {
    const Term a = division->operands[0], b = division->operands[1];
    const bool isMod = division->kind == Kind::Mod;
    if (isMod ? !terms.isPositive(b) : division->kind != Kind::Rem || !terms.isZero(b)->isFalse())
      continue;
    const auto [cofactor, rest] = terms.factorOut(polynomial, division);
    const Term expanded = terms.sub(a, terms.mul(isMod ? terms.div(a, b) : terms.quot(a, b), b));
    polynomial = terms.add(terms.mul(cofactor, expanded), rest);
  }
  return polynomial;
}

Term restate(Terms &terms, KnownIndex known) {
  bool hasChoice = false;
  for (const Polynomial::Part &part : Polynomial(known.index).parts)
    hasChoice |=
        any_of(getFactors(part.monomial), [](Term factor) { return factor->kind == Kind::Choice; });
  if (!hasChoice && findDivisions(known.index).size() < 2)
    return known.index;
  const Terms::Scope scope(terms);
  terms.assume(known.premises);
  const Term plain = hasChoice ? terms.simplify(known.index) : known.index;
  const Term joined = expandRemainders(terms, plain);
  return findDivisions(joined).empty() ? joined : plain;
}

/// Each coefficient and the constant, rounded towards zero.
static Term divideParts(Terms &terms, Term term, const Number &divisor) {
  Polynomial result(term);
  result.constant /= divisor;
  for (Polynomial::Part &part : result.parts)
    part.coefficient /= divisor;
  return terms.sum(std::move(result));
}

/// Bounds each side of a short inequality by the range of the other, as in `i <= j % 64`.
static void assumeBounds(Terms &terms, Term premises) {
  constexpr size_t maxParts = 4;
  terms.assume(premises);
  for (const Term premise : getConjuncts(premises)) {
    const Term margin = premise->kind == Kind::AtMostZero ? premise->operands[0] : nullptr;
    if (!margin || margin->kind != Kind::Sum || margin->operands.size() > maxParts)
      continue;
    for (auto [monomial, coefficient] : zip(margin->operands, margin->coefficients)) {
      const Term part = terms.scale(monomial, coefficient);
      const Interval range{part->range.low, -terms.getRange(terms.sub(margin, part)).low};
      if (range.low <= range.high)
        terms.assume(part, range);
    }
  }
}

/// A base need not divide the other coefficients: along a diagonal, `1025 * i` adds `i` to both
/// digits. Each index is bounded by its own premises, which their difference would not be.
static SmallVector<std::array<Term, 2>> splitByConstants(Terms &terms,
                                                         std::array<KnownIndex, 2> sides) {
  constexpr size_t maxBases = 12;
  SmallVector<Number> bases;
  for (const KnownIndex &side : sides)
    for (const Polynomial::Part &part : Polynomial(side.index).parts)
      if (part.coefficient > 1 && !is_contained(bases, part.coefficient))
        bases.push_back(part.coefficient);
  sort(bases);
  bases.truncate(std::min(bases.size(), maxBases));

  std::array<SmallVector<Term>, 2> highs;
  SmallVector<std::optional<Interval>> lows(bases.size());
  for (const auto [side, high] : zip(sides, highs)) {
    if (bases.empty())
      break;
    const Terms::Scope scope(terms);
    assumeBounds(terms, side.premises);
    for (const auto [base, low] : zip(bases, lows)) {
      const Term rest = terms.sub(
          side.index, terms.scale(high.emplace_back(divideParts(terms, side.index, base)), base));
      const Interval range = terms.getRange(rest);
      low = low ? low->join(range) : range;
    }
  }
  for (const auto [number, base, low] : enumerate(bases, lows)) {
    if (low->high - low->low >= base)
      continue;
    auto getLow = [&, number = number, base = base](unsigned side) {
      return terms.sub(sides[side].index, terms.scale(highs[side][number], base));
    };
    auto digits = splitDigits(terms, {highs[0][number], sides[0].premises},
                              {highs[1][number], sides[1].premises});
    digits.push_back({getLow(0), getLow(1)});
    return digits;
  }
  return {{sides[0].index, sides[1].index}};
}

SmallVector<std::array<Term, 2>> splitDigits(Terms &terms, KnownIndex a, KnownIndex b) {
  // A base is one of the launch's factors in a product, or all of them.
  SetVector<Term> bases;
  for (const Term index : {a.index, b.index}) {
    for (const Polynomial::Part &part : Polynomial(index).parts) {
      Term all = terms.number(1);
      for (const Term factor : getFactors(part.monomial)) {
        if (part.monomial->kind != Kind::Product || factor->level != Level::Launch ||
            factor->has(HasCounter))
          continue;
        bases.insert(factor);
        all = terms.mul(all, factor);
      }
      if (all->kind == Kind::Product)
        bases.insert(all);
    }
  }

  for (const Term monomial : bases) {
    auto split = [&](Term index) {
      Term high = index;
      for (const Term factor : getFactors(monomial))
        high = terms.factorOut(high, factor).first;
      return std::pair(high, terms.sub(index, terms.mul(high, monomial)));
    };
    const auto [highA, lowA] = split(a.index);
    const auto [highB, lowB] = split(b.index);
    Number scale;
    for (const Polynomial &high : {Polynomial(highA), Polynomial(highB)})
      scale = gcd(scale, gcd(high.getContent(), abs(high.constant)));
    if (scale == 0)
      continue;
    const Term base = terms.scale(monomial, scale);
    const Term sign = getDigitSign(terms, lowA, base, a.premises);
    if (!sign || sign != getDigitSign(terms, lowB, base, b.premises))
      continue;
    auto digits = splitDigits(terms, {divideParts(terms, highA, scale), a.premises},
                              {divideParts(terms, highB, scale), b.premises});
    append_range(digits, splitDigits(terms, {lowA, a.premises}, {lowB, b.premises}));
    return digits;
  }
  return splitByConstants(terms, {a, b});
}

} // namespace kernelc::prover
