#include "Search/Splits.h"

#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace kernelc::prover {

/// Each coefficient and the constant, rounded towards zero.
static Term divideParts(Terms &terms, Term term, const Number &divisor) {
  Polynomial result(term);
  result.constant /= divisor;
  for (Polynomial::Part &part : result.parts)
    part.coefficient /= divisor;
  return terms.sum(std::move(result));
}

/// A base is one of the launch's factors in a product, or all of them.
static void splitByFactors(Terms &terms, std::array<Term, 2> indices, SmallVector<Split> &splits) {
  SetVector<Term> monomials;
  for (const Term index : indices) {
    for (const Polynomial::Part &part : Polynomial(index).parts) {
      Term all = terms.number(1);
      for (const Term factor : getFactors(part.monomial)) {
        if (part.monomial->kind != Kind::Product || factor->level != Level::Launch ||
            factor->has(HasCounter))
          continue;
        monomials.insert(factor);
        all = terms.mul(all, factor);
      }
      if (all->kind == Kind::Product)
        monomials.insert(all);
    }
  }
  for (const Term monomial : monomials) {
    std::array<Term, 2> highs = indices;
    Number scale;
    for (Term &high : highs) {
      for (const Term factor : getFactors(monomial))
        high = terms.factorOut(high, factor).first;
      scale = gcd(scale, gcd(Polynomial(high).getContent(), abs(high->constant)));
    }
    if (scale != 0)
      splits.push_back(
          {terms.scale(monomial, scale),
           {divideParts(terms, highs[0], scale), divideParts(terms, highs[1], scale)}});
  }
}

/// A base need not divide the other coefficients: along a diagonal, `1025 * i` adds `i` to both
/// digits.
static void splitByConstants(Terms &terms, std::array<Term, 2> indices,
                             SmallVector<Split> &splits) {
  constexpr size_t maxBases = 12;
  SmallVector<Number> bases;
  for (const Term index : indices)
    for (const Polynomial::Part &part : Polynomial(index).parts)
      if (part.coefficient > 1 && !is_contained(bases, part.coefficient))
        bases.push_back(part.coefficient);
  sort(bases);
  for (const Number &base : ArrayRef(bases).take_front(maxBases))
    splits.push_back(
        {terms.number(base),
         {divideParts(terms, indices[0], base), divideParts(terms, indices[1], base)}});
}

SmallVector<Split> proposeSplits(Terms &terms, Term a, Term b) {
  SmallVector<Split> splits;
  splitByFactors(terms, {a, b}, splits);
  splitByConstants(terms, {a, b}, splits);
  return splits;
}

} // namespace kernelc::prover
