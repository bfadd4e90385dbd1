#include "Logic/Lemmas.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;

namespace kernelc::prover {

static void defineQuotient(Terms &terms, Term quotient, SmallVector<Term> &lemmas) {
  const Term a = quotient->operands[0], b = quotient->operands[1], zero = terms.number(0);
  const Term rest = terms.sub(a, terms.mul(quotient, b));
  if (quotient->kind == Kind::Div) {
    // Z3 would otherwise have to find a solution before it learnt the divisor's sign.
    if (b->kind == Kind::Product && b->range.low < 0 && terms.isNatural(b))
      lemmas.push_back(terms.any({terms.stateRange(b, Interval::of(0, 0)), terms.lt(zero, b)}));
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

static void define(Terms &terms, Term atom, SmallVector<Term> &lemmas) {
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

void Lemma::defineAtom(Terms &terms, Term atom, SmallVectorImpl<Lemma> &lemmas) {
  SmallVector<Term> definitions;
  define(terms, atom, definitions);
  for (const Term definition : definitions)
    lemmas.push_back(Lemma(definition));
}

Lemma Lemma::orderBySign(Terms &terms, Term factor, Term cofactor, int factorSign,
                         int cofactorSign) {
  const Term zero = terms.number(0), product = terms.mul(factor, cofactor);
  if (cofactorSign == 0)
    return Lemma(terms.implies(terms.isZero(cofactor), terms.isZero(product)));
  const Term size = terms.scale(factor, Number(factorSign));
  const Term hasSigns = terms.all(
      {terms.le(zero, size), terms.lt(zero, terms.scale(cofactor, Number(cofactorSign)))});
  return Lemma(terms.implies(
      hasSigns, terms.le(size, terms.scale(product, Number(cofactorSign * factorSign)))));
}

Lemma Lemma::splitEquation(Terms &terms, Term polynomial, Term factor, Term cofactor) {
  const Term zero = terms.number(0), rest = terms.sub(polynomial, terms.mul(factor, cofactor));
  return Lemma(terms.implies(
      terms.all({terms.isZero(polynomial), terms.le(cofactor, zero), terms.le(zero, cofactor)}),
      terms.all({terms.isZero(cofactor), terms.isZero(rest)})));
}

Lemma Lemma::joinDigits(Terms &terms, Term a, Term b, Term divisor, bool roundsDown) {
  auto getGap = [&](Term (Terms::*divide)(Term, Term)) {
    return terms.sub((terms.*divide)(a, divisor), (terms.*divide)(b, divisor));
  };
  const Term zero = terms.number(0);
  SmallVector<Term> areDefined{roundsDown ? terms.lt(zero, divisor) : terms.ne(divisor, zero)};
  for (const Term number : {a, b})
    if (number->kind == Kind::Mod)
      areDefined.push_back(terms.lt(zero, number->operands[1]));
  const Term premises = terms.all(areDefined);
  Term joined = nullptr;
  {
    // Under the premises, a remainder of a remainder gets the form that it has in the trace.
    const Terms::Scope scope(terms);
    terms.assume(premises);
    joined =
        terms.implies(terms.isZero(getGap(roundsDown ? &Terms::div : &Terms::quot)),
                      terms.eq(terms.sub(a, b), getGap(roundsDown ? &Terms::mod : &Terms::rem)));
  }
  return Lemma(terms.implies(premises, joined));
}

Lemma Lemma::pinOperand(Terms &terms, Term atom, Term operand, Term value) {
  return Lemma(terms.implies(terms.eq(operand, value),
                             terms.eq(atom, terms.substitute(atom, {{operand, value}}))));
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

void Lemma::relateBitOperations(Terms &terms, ArrayRef<Term> subterms,
                                SmallVectorImpl<Lemma> &lemmas) {
  constexpr size_t maxPairedAtoms = 8;
  SmallVector<Term> xors, ands, relations;
  for (const Term term : subterms) {
    if (term->kind == Kind::BitXor && xors.size() < maxPairedAtoms &&
        !term->operands[0]->isConstant() && !term->operands[1]->isConstant())
      xors.push_back(term);
    if (term->kind == Kind::BitAnd && ands.size() < maxPairedAtoms)
      ands.push_back(term);
  }
  for (const auto [number, x] : enumerate(xors))
    for (const Term y : ArrayRef(xors).take_front(number))
      relateXors(terms, x, y, relations);
  for (const Term test : ands)
    for (const Term masked : ands)
      relateMask(terms, test, masked, relations);
  for (const Term relation : relations)
    lemmas.push_back(Lemma(relation));
}

} // namespace kernelc::prover
