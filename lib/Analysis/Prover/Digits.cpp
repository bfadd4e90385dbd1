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

static Term divideExactly(Terms &terms, Term term, const Number &divisor) {
  Polynomial result(term);
  result.constant /= divisor;
  for (Polynomial::Part &part : result.parts)
    part.coefficient /= divisor;
  return terms.sum(std::move(result));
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
    auto digits = splitDigits(terms, {divideExactly(terms, highA, scale), a.premises},
                              {divideExactly(terms, highB, scale), b.premises});
    append_range(digits, splitDigits(terms, {lowA, a.premises}, {lowB, b.premises}));
    return digits;
  }
  return {{a.index, b.index}};
}

} // namespace kernelc::prover
