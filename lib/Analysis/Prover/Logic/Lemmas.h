// What Z3 is told about the operations that linear arithmetic lacks.
#pragma once

#include "kernelc/Analysis/Prover/Term.h"

namespace kernelc::prover {

/// A condition that is true for all values of its symbols. Only these functions make one, and each
/// does so for any arguments. So the search that chooses the arguments need not be trusted.
class Lemma {
public:
  /// Ties an atom to its operands.
  static void defineAtom(Terms &terms, Term atom, llvm::SmallVectorImpl<Lemma> &lemmas);
  /// Ties the bit operations among `subterms` to each other.
  static void relateBitOperations(Terms &terms, ArrayRef<Term> subterms,
                                  llvm::SmallVectorImpl<Lemma> &lemmas);
  /// If the cofactor is 0, so is the product. Otherwise the product is as far from 0 as the factor.
  /// The signs say which case the lemma is about.
  static Lemma orderBySign(Terms &terms, Term factor, Term cofactor, int factorSign,
                           int cofactorSign);
  /// If `polynomial` and `cofactor` are 0, so is `polynomial - factor * cofactor`.
  static Lemma splitEquation(Terms &terms, Term polynomial, Term factor, Term cofactor);
  /// If `a` and `b` have one quotient by `divisor`, they differ as their remainders do.
  static Lemma joinDigits(Terms &terms, Term a, Term b, Term divisor, bool roundsDown);
  /// What `atom` is where `operand` equals `value`.
  static Lemma pinOperand(Terms &terms, Term atom, Term operand, Term value);

  Term getTerm() const { return term; }

private:
  explicit Lemma(Term term) : term(term) {}

  Term term;
};

} // namespace kernelc::prover
