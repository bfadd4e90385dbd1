#include "Lemmas.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SetVector.h"

using namespace llvm;

namespace kernelc::prover {

static void defineQuotient(Terms &terms, Term quotient, SmallVector<Term> &lemmas) {
  const Term a = quotient->operands[0], b = quotient->operands[1], zero = terms.number(0);
  const Term rest = terms.sub(a, terms.mul(quotient, b));
  if (quotient->kind == Kind::Div) {
    lemmas.push_back(terms.choice(terms.lt(zero, b),
                                  terms.all({terms.le(zero, rest), terms.lt(rest, b)}),
                                  terms.isZero(quotient)));
    return;
  }
  lemmas.push_back(terms.implies(terms.isZero(b), terms.isZero(quotient)));
  for (const Term size : {b, terms.neg(b)}) {
    const Term isSmall =
        terms.all({terms.lt(terms.neg(size), rest), terms.lt(rest, size),
                   terms.choice(terms.le(zero, a), terms.le(zero, rest), terms.le(rest, zero))});
    lemmas.push_back(terms.implies(terms.lt(zero, size), isSmall));
  }
}

void defineAtom(Terms &terms, Term atom, SmallVector<Term> &lemmas) {
  if (atom->operands.empty())
    return;
  const Term a = atom->operands.front(), b = atom->operands.back(), zero = terms.number(0);
  switch (atom->kind) {
  case Kind::Div:
  case Kind::Quot:
    return defineQuotient(terms, atom, lemmas);
  case Kind::Mod:
  case Kind::Rem: {
    const bool isMod = atom->kind == Kind::Mod;
    const Term rest = terms.sub(a, terms.mul(isMod ? terms.div(a, b) : terms.quot(a, b), b));
    lemmas.push_back(terms.choice(isMod ? terms.lt(zero, b) : terms.ne(b, zero),
                                  terms.eq(atom, rest), terms.isZero(atom)));
    return;
  }
  case Kind::BitAnd:
    for (const Term side : {a, b})
      lemmas.push_back(terms.implies(terms.le(zero, side),
                                     terms.all({terms.le(zero, atom), terms.le(atom, side)})));
    lemmas.push_back(terms.implies(terms.eq(a, b), terms.eq(atom, a)));
    return;
  case Kind::BitXor:
    lemmas.push_back(
        terms.eq(atom, terms.sub(terms.add(a, b), terms.scale(terms.bitAnd(a, b), Number(2)))));
    for (auto [x, y] : {std::pair(a, b), std::pair(b, a)})
      lemmas.push_back(terms.eq(terms.eq(atom, x), terms.isZero(y)));
    for (const Interval &type : {Interval::ofType(32, true), Interval::ofType(32, false)})
      lemmas.push_back(terms.implies(terms.all({terms.within(a, type), terms.within(b, type)}),
                                     terms.within(atom, type)));
    return;
  case Kind::Power:
    for (const unsigned exponent : seq_inclusive<unsigned>(0, static_cast<int64_t>(b->constant))) {
      const Term at = terms.number(exponent), value = terms.number(powerOfTwo(exponent));
      lemmas.push_back(terms.implies(terms.le(at, a), terms.le(value, atom)));
      lemmas.push_back(terms.implies(terms.le(a, at), terms.le(atom, value)));
    }
    return;
  default:
    return;
  }
}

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

void ProductLemmas::add(Term term, SmallVector<Term> &lemmas) {
  if (term->kind <= Kind::Product || term->kind >= Kind::All)
    return;
  for (const Term operand :
       ArrayRef<Term>(term->operands).drop_front(term->kind == Kind::Wrapping ? 1 : 0))
    factorize(operand, term->kind == Kind::IsZero, lemmas);
}

void ProductLemmas::factorize(Term polynomial, bool isEquation, SmallVector<Term> &lemmas) {
  // Each lemma about an equation has smaller ones, so a sum of n products could lead to 2^n.
  constexpr size_t maxFactorized = 512;
  if (polynomial->kind > Kind::Product || !polynomial->has(HasProduct) ||
      factorized.size() >= maxFactorized ||
      !factorized.insert({polynomial, isEquation}).second)
    return;
  SetVector<Term> atoms;
  for (const Polynomial::Part &part : Polynomial(polynomial).parts)
    if (part.monomial->kind == Kind::Product)
      atoms.insert_range(part.monomial->operands);
  auto note = [&](Term factor, Term cofactor) {
    SmallVector<Multiple> &known = multiples[factor];
    const Term product = terms.mul(factor, cofactor);
    // `4 * (y - y')` is 0 or at least 4 in size, which only the lemmas about `y - y'` say.
    for (const Term own : {cofactor, removeContent(terms, cofactor)})
      if (none_of(known, [&](const Multiple &each) { return each.cofactor == own; }))
        known.push_back({own, terms.mul(factor, own)});
    // Spelling out the two smaller equations lets each be split into digits, which Z3 is poor at.
    constexpr size_t maxSplitAtoms = 12;
    const bool splits = isEquation && atoms.size() <= maxSplitAtoms && factor->level <= Level::Block && !factor->has(HasCounter);
    if (splits) {
      const Term rest = terms.sub(polynomial, product);
      lemmas.push_back(
          terms.implies(terms.all({terms.isZero(polynomial), terms.le(cofactor, terms.number(0)),
                                   terms.le(terms.number(0), cofactor)}),
                        terms.all({terms.isZero(cofactor), terms.isZero(rest)})));
    }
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

/// If the cofactor is 0, so is the product. Otherwise the product is as far from 0 as the factor.
Term ProductLemmas::orderBySign(Term factor, Term cofactor, int factorSign, int cofactorSign) {
  const Term zero = terms.number(0), product = terms.mul(factor, cofactor);
  if (cofactorSign == 0)
    return terms.implies(terms.isZero(cofactor), terms.isZero(product));
  const Term size = terms.scale(factor, Number(factorSign));
  return terms.implies(terms.all({terms.le(zero, size),
                                  terms.lt(zero, terms.scale(cofactor, Number(cofactorSign)))}),
                       terms.le(size, terms.scale(product, Number(cofactorSign * factorSign))));
}

void ProductLemmas::findBroken(function_ref<Number(Term)> valueOf, SmallVector<Term> &lemmas) {
  constexpr size_t maxLemmas = 24;
  const Multiple none{terms.number(0), terms.number(0)};
  // Equalities come first, since they add no cases.
  for (const bool wantsOrder : {false, true}) {
    auto compare = [&](Term factor, const Multiple &a, const Multiple &b) {
      const int sign = getSign(valueOf(a.cofactor) - valueOf(b.cofactor));
      if ((sign != 0) != wantsOrder)
        return;
      const Number m = valueOf(factor), product = valueOf(a.product) - valueOf(b.product);
      if (sign == 0 && product != 0)
        lemmas.push_back(orderBySign(factor, terms.sub(a.cofactor, b.cofactor), 1, 0));
      for (const int factorSign : {1, -1})
        if (sign != 0 && m * factorSign >= 0 && product * sign * factorSign < abs(m))
          lemmas.push_back(
              orderBySign(factor, terms.sub(a.cofactor, b.cofactor), factorSign, sign));
    };
    for (const auto &[factor, list] : multiples) {
      for (const Multiple &multiple : list) {
        compare(factor, multiple, none);
        // A short range bounds the product too.
        constexpr int64_t maxSpread = 1 << 16;
        const Interval range = terms.getRange(multiple.cofactor);
        if (wantsOrder && range.high - range.low <= maxSpread)
          for (const Number &outside : {range.low - 1, range.high + 1})
            compare(factor, multiple, {terms.number(outside), terms.scale(factor, outside)});
      }
    }
    for (const auto &[factor, list] : multiples)
      for (const auto [number, multiple] : enumerate(list))
        for (const Multiple &earlier : ArrayRef(list).take_front(number))
          if (lemmas.size() < maxLemmas)
            compare(factor, multiple, earlier);
    if (!lemmas.empty())
      return;
  }
}

/// XOR with one value is a permutation, and its own inverse.
static void relateXors(Terms &terms, Term x, Term y, SmallVector<Term> &lemmas) {
  for (const unsigned i : {0, 1}) {
    for (const unsigned j : {0, 1}) {
      const Term a = x->operands[1 - i], b = y->operands[1 - j];
      lemmas.push_back(terms.implies(terms.eq(x->operands[i], y->operands[j]),
                                     terms.all({terms.eq(terms.eq(a, b), terms.eq(x, y)),
                                                terms.eq(terms.eq(x, b), terms.eq(y, a))})));
    }
  }
}

/// If `test` is `n & (n - 1)`, its being 0 makes `n` a power of two, and a mask a remainder.
static void relateMask(Terms &terms, Term test, Term masked, SmallVector<Term> &lemmas) {
  const Term step = terms.sub(test->operands[0], test->operands[1]);
  if (test == masked || !step->isConstant() || abs(step->constant) != 1)
    return;
  const Term size = test->operands[step->constant == 1 ? 0 : 1];
  const Term isPower = terms.all({terms.isZero(test), terms.lt(terms.number(0), size)});
  for (const unsigned i : {0, 1}) {
    const Term mask = masked->operands[i], value = masked->operands[1 - i];
    Term plain = nullptr;
    if (mask == terms.add(size, -1))
      plain = terms.mod(value, size);
    else if (mask == terms.neg(size))
      plain = terms.sub(value, terms.mod(value, size));
    else if (mask == size)
      plain = terms.choice(terms.lt(terms.mod(value, terms.add(size, size)), size), terms.number(0),
                           size);
    if (plain)
      lemmas.push_back(terms.implies(isPower, terms.eq(masked, plain)));
  }
}

void relateBitOperations(Terms &terms, ArrayRef<Term> subterms, SmallVector<Term> &lemmas) {
  constexpr size_t maxPairedAtoms = 8;
  SmallVector<Term> xors, ands;
  for (const Term term : subterms) {
    if (term->kind == Kind::BitXor && xors.size() < maxPairedAtoms &&
        !term->operands[0]->isConstant() && !term->operands[1]->isConstant())
      xors.push_back(term);
    if (term->kind == Kind::BitAnd && ands.size() < maxPairedAtoms)
      ands.push_back(term);
  }
  for (const auto [number, x] : enumerate(xors))
    for (const Term y : ArrayRef(xors).take_front(number))
      relateXors(terms, x, y, lemmas);
  for (const Term test : ands)
    for (const Term masked : ands)
      relateMask(terms, test, masked, lemmas);
}

} // namespace kernelc::prover
