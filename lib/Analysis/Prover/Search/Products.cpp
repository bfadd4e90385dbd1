#include "Search/Products.h"

#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace kernelc::prover {

/// `term` over the greatest common divisor of its coefficients, rounded down.
static Term removeContent(Terms &terms, Term term) {
  Polynomial reduced(term);
  const Number content = reduced.getContent();
  if (content <= 1)
    return term;
  reduced.constant = floorDiv(reduced.constant, content);
  for (Polynomial::Part &part : reduced.parts)
    part.coefficient /= content;
  return terms.sum(std::move(reduced));
}

void ProductLemmas::add(Term term, SmallVector<Lemma> &lemmas) {
  if (term->kind <= Kind::Product || term->kind >= Kind::All)
    return;
  for (const Term operand :
       ArrayRef<Term>(term->operands).drop_front(term->kind == Kind::Wrapping ? 1 : 0))
    factorize(operand, term->kind == Kind::IsZero, lemmas);
}

void ProductLemmas::factorize(Term polynomial, bool isEquation, SmallVector<Lemma> &lemmas) {
  // Each lemma about an equation has smaller ones, so a sum of n products could lead to 2^n.
  constexpr size_t maxFactorized = 512;
  if (polynomial->kind > Kind::Product || !polynomial->has(HasProduct) ||
      factorized.size() >= maxFactorized || !factorized.insert({polynomial, isEquation}).second)
    return;
  SetVector<Term> atoms;
  for (const Polynomial::Part &part : Polynomial(polynomial).parts)
    if (part.monomial->kind == Kind::Product)
      atoms.insert_range(part.monomial->operands);
  auto note = [&](Term factor, Term cofactor) {
    SmallVector<Multiple> &known = multiples[factor];
    // `4 * (y - y')` is 0 or at least 4 in size, which only the lemmas about `y - y'` say.
    for (const Term own : {cofactor, removeContent(terms, cofactor)})
      if (none_of(known, [&](const Multiple &each) { return each.cofactor == own; }))
        known.push_back({own, terms.mul(factor, own)});
    // Spelling out the two smaller equations lets each be split into digits, which Z3 is poor at.
    constexpr size_t maxSplitAtoms = 12;
    const bool splits = isEquation && atoms.size() <= maxSplitAtoms &&
                        factor->level <= Level::Block && !factor->has(HasCounter);
    if (splits)
      lemmas.push_back(Lemma::splitEquation(terms, polynomial, factor, cofactor));
    factorize(cofactor, splits, lemmas);
  };
  for (const Term atom : atoms)
    note(atom, terms.factorOut(polynomial, atom).first);
  if (!atoms.empty())
    for (auto &[stride, multiple] : groupByStride(polynomial))
      note(stride, terms.sum(multiple));
}

/// Finds factors that are sums, as in `row * (width - 2)`, which the normal form has expanded.
MapVector<Term, Polynomial> ProductLemmas::groupByStride(Term polynomial) {
  MapVector<Term, Polynomial> strides;
  for (const auto &[monomial, coefficient] : Polynomial(polynomial).parts) {
    Term fixed = terms.number(1), varying = fixed;
    for (const Term factor : getFactors(monomial))
      (factor->isKnownAtLaunch() ? fixed : varying) =
          terms.mul(factor->isKnownAtLaunch() ? fixed : varying, factor);
    if (!varying->isConstant())
      strides[varying].add(fixed, coefficient);
  }
  MapVector<Term, Polynomial> groups;
  for (auto &[varying, stride] : strides) {
    Polynomial reduced(terms.sum(stride));
    if (reduced.parts.size() + (reduced.constant != 0 ? 1 : 0) < 2)
      continue;
    Number scale = gcd(reduced.getContent(), abs(reduced.constant));
    scale = reduced.parts[0].coefficient < 0 ? -scale : scale;
    reduced.constant /= scale;
    for (Polynomial::Part &part : reduced.parts)
      part.coefficient /= scale;
    groups[terms.sum(reduced)].add(varying, scale);
  }
  return groups;
}

static int getSign(const Number &number) { return number < 0 ? -1 : number > 0 ? 1 : 0; }

/// Orders the product of `factor` and `a + weight * b`, if the solution has it wrong. With
/// `wantsOrder` that is only where the cofactor is not 0, and without only where it is.
void ProductLemmas::compare(Search &search, Term factor, const Multiple &a, const Multiple &b,
                            int weight) {
  const auto valueOf = search.valueOf;
  const int sign = getSign(valueOf(a.cofactor) + weight * valueOf(b.cofactor));
  if ((sign != 0) != search.wantsOrder)
    return;
  const Number m = valueOf(factor), product = valueOf(a.product) + weight * valueOf(b.product);
  auto add = [&](int factorSign) {
    const Term cofactor = terms.add(a.cofactor, terms.scale(b.cofactor, Number(weight)));
    search.lemmas.push_back(Lemma::orderBySign(terms, factor, cofactor, factorSign, sign));
  };
  if (sign == 0 && product != 0)
    add(1);
  for (const int factorSign : {1, -1})
    if (sign != 0 && m * factorSign >= 0 && product * sign * factorSign < abs(m))
      add(factorSign);
}

void ProductLemmas::compareWithConstants(Search &search) {
  for (const auto &[factor, list] : multiples) {
    for (const Multiple &multiple : list) {
      compare(search, factor, multiple, multiple, 0);
      // A short range bounds the product too.
      constexpr int64_t maxSpread = 1 << 16;
      const Interval range = terms.getRange(multiple.cofactor);
      if (search.wantsOrder && range.high - range.low <= maxSpread)
        for (const Number &outside : {range.low - 1, range.high + 1})
          compare(search, factor, multiple, {terms.number(outside), terms.scale(factor, outside)},
                  -1);
    }
  }
}

void ProductLemmas::comparePairs(Search &search, int weight) {
  constexpr size_t maxLemmas = 24;
  for (const auto &[factor, list] : multiples)
    for (const auto [number, multiple] : enumerate(list))
      for (const Multiple &earlier : ArrayRef(list).take_front(number))
        if (search.lemmas.size() < maxLemmas)
          compare(search, factor, multiple, earlier, weight);
}

void ProductLemmas::relateSquares(ArrayRef<Term> subterms, SmallVector<Lemma> &lemmas) {
  SmallVector<Term> roots, bounds;
  for (const Term term : subterms) {
    if (term->kind == Kind::Product && term->operands.size() == 2 &&
        term->operands[0] == term->operands[1] && !term->isKnownAtLaunch())
      roots.push_back(term->operands[0]);
    constexpr size_t maxBounds = 16;
    if (term->kind == Kind::AtMostZero && !term->isKnownAtLaunch() && term->depth <= 2 &&
        !term->has(HasProduct) && bounds.size() < maxBounds)
      bounds.push_back(terms.neg(term->operands[0]));
  }
  if (roots.size() != 2)
    return;
  const Term gap = terms.sub(roots[0], roots[1]);
  append_values(bounds, roots[0], roots[1], gap, terms.neg(gap));
  for (const Term bound : bounds)
    for (const int sign : {-1, 0, 1})
      lemmas.push_back(Lemma::orderBySign(terms, bound, gap, 1, sign));
}

/// The factors of the monomial `product` that `divisor` lacks. Null unless it has all of those.
static Term divideMonomial(Terms &terms, Term product, Term divisor) {
  for (const Term factor : getFactors(divisor))
    product = terms.factorOut(product, factor).first;
  return product->isConstant() ? nullptr : product;
}

static void boundQuotient(Terms &terms, Term quotient, ArrayRef<Term> subterms,
                          SmallVector<Lemma> &lemmas) {
  const Term dividend = quotient->operands[0], divisor = quotient->operands[1];
  SmallVector<Term> limits;
  if (dividend->kind == Kind::Mod || dividend->kind == Kind::Rem)
    limits.push_back(dividend->operands[1]);
  for (const Term term : subterms)
    if (term->kind == Kind::AtMostZero)
      limits.push_back(terms.sub(terms.add(dividend, 1), term->operands[0]));
  for (const Term limit : limits)
    if (const Term bound =
            limit->kind == Kind::Product ? divideMonomial(terms, limit, divisor) : nullptr)
      lemmas.push_back(
          Lemma::orderBySign(terms, divisor, terms.add(terms.sub(quotient, bound), 1), 1, 1));
}

void ProductLemmas::relateQuotients(ArrayRef<Term> subterms, SmallVector<Lemma> &lemmas) {
  for (const Term term : subterms) {
    if ((term->kind == Kind::Div || term->kind == Kind::Quot) && !term->isKnownAtLaunch() &&
        term->operands[1]->kind != Kind::Sum)
      boundQuotient(terms, term, subterms, lemmas);
    const Term gap = term->kind == Kind::IsZero ? term->operands[0] : nullptr;
    if (!gap || gap->kind != Kind::Sum || gap->operands.size() != 2)
      continue;
    const Term a = gap->operands[0], b = gap->operands[1];
    if ((a->kind == Kind::Div || a->kind == Kind::Quot) && a->kind == b->kind &&
        a->operands[1] == b->operands[1] && !a->operands[1]->isConstant())
      append_values(lemmas, Lemma::orderBySign(terms, a->operands[1], gap, 1, 0),
                    Lemma::joinDigits(terms, a->operands[0], b->operands[0], a->operands[1],
                                      /*roundsDown=*/a->kind == Kind::Div));
  }
}

/// Two threads may compute the same factor, each from its own ids. Where a solution has that, the
/// products of one are restated with the other.
void ProductLemmas::shareFactors(Search &search) {
  for (const auto &[number, entry] : enumerate(multiples)) {
    const auto &[factor, list] = entry;
    for (const Term earlier : make_first_range(multiples.getArrayRef().take_front(number)))
      if (factor->kind == earlier->kind && factor->kind > Kind::Symbol &&
          search.valueOf(factor) == search.valueOf(earlier))
        for (const Multiple &multiple : list)
          search.lemmas.push_back(Lemma::pinOperand(terms, multiple.product, factor, earlier));
  }
}

void ProductLemmas::findBroken(function_ref<Number(Term)> valueOf, SmallVector<Lemma> &lemmas) {
  // Sums come last: only a bound and its violation have one product with opposite signs.
  for (const int weight : {-1, 1}) {
    // Equalities come first, since they add no cases.
    for (const bool wantsOrder : {false, true}) {
      Search search{valueOf, wantsOrder, lemmas};
      if (weight < 0)
        compareWithConstants(search);
      comparePairs(search, weight);
      if (!lemmas.empty())
        return;
    }
  }
  // A row's last element is one short of the next row: `width * (row + 1) - 1`.
  Search search{valueOf, /*wantsOrder=*/true, lemmas};
  for (const auto &[factor, list] : multiples)
    for (const Multiple &multiple : list)
      for (const int weight : {-1, 1})
        compare(search, factor, multiple, {terms.number(1), factor}, weight);
  if (lemmas.empty()) {
    shareFactors(search);
    hasNewProducts = !lemmas.empty();
  }
}

} // namespace kernelc::prover
