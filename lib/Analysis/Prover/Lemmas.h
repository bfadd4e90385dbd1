// What Z3 is told about the operations that linear arithmetic lacks. Every lemma is true.
#pragma once

#include "kernelc/Analysis/Prover/Term.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"

namespace kernelc::prover {

/// Ties an atom to its operands.
void defineAtom(Terms &terms, Term atom, SmallVector<Term> &lemmas);
/// Ties the bit operations among `subterms` to each other.
void relateBitOperations(Terms &terms, ArrayRef<Term> subterms, SmallVector<Term> &lemmas);

/// Relates products that share a factor `m`: for `m >= 0`, `a < b` implies `am + m <= bm`. There
/// are many such lemmas, so each is made only once a solution of the linear problem breaks it.
class ProductLemmas {
public:
  explicit ProductLemmas(Terms &terms) : terms(terms) {}

  /// Notes the products in the operands of `term`, and gives the few lemmas that nearly always
  /// help.
  void add(Term term, SmallVector<Term> &lemmas);
  void findBroken(llvm::function_ref<Number(Term)> valueOf, SmallVector<Term> &lemmas);

private:
  /// `product` is `cofactor` times the factor.
  struct Multiple {
    Term cofactor, product;
  };

  void factorize(Term polynomial, bool isEquation, SmallVector<Term> &lemmas);
  llvm::MapVector<Term, Polynomial> groupByStride(Term polynomial);
  Term orderBySign(Term factor, Term cofactor, int factorSign, int cofactorSign);

  Terms &terms;
  llvm::DenseSet<std::pair<Term, unsigned>> factorized;
  llvm::MapVector<Term, SmallVector<Multiple>> multiples;
};

} // namespace kernelc::prover
