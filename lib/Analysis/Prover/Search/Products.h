// Chooses lemmas that relate products with a shared factor `m`: for `m >= 0`, `a < b` implies
// `am + m <= bm`. There are many, so each is made only once a solution breaks it.
#pragma once

#include "Logic/Lemmas.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/MapVector.h"

namespace kernelc::prover {

class ProductLemmas {
public:
  explicit ProductLemmas(Terms &terms) : terms(terms) {}

  /// Notes the products in the operands of `term`, and gives the few lemmas that nearly always
  /// help.
  void add(Term term, SmallVector<Lemma> &lemmas);
  /// For the squares of two values, multiplies their difference by each linear bound among
  /// `subterms`.
  void relateSquares(ArrayRef<Term> subterms, SmallVector<Lemma> &lemmas);
  /// Where two quotients by one divisor are said to be equal, so are their products with it. And
  /// what is below `a * b * c` has a quotient by `a * b` that is below `c`.
  void relateQuotients(ArrayRef<Term> subterms, SmallVector<Lemma> &lemmas);
  void findBroken(llvm::function_ref<Number(Term)> valueOf, SmallVector<Lemma> &lemmas);

  /// Whether the last lemmas have products that need lemmas of their own.
  bool hasNewProducts = false;

private:
  /// `product` is `cofactor` times the factor.
  struct Multiple {
    Term cofactor, product;
  };

  struct Search {
    llvm::function_ref<Number(Term)> valueOf;
    bool wantsOrder;
    SmallVector<Lemma> &lemmas;
  };

  void compare(Search &search, Term factor, const Multiple &a, const Multiple &b, int weight);
  void compareWithConstants(Search &search);
  void comparePairs(Search &search, int weight);
  void shareFactors(Search &search);
  void factorize(Term polynomial, bool isEquation, SmallVector<Lemma> &lemmas);
  llvm::MapVector<Term, Polynomial> groupByStride(Term polynomial);

  Terms &terms;
  llvm::DenseSet<std::pair<Term, unsigned>> factorized;
  llvm::MapVector<Term, SmallVector<Multiple>> multiples;
};

} // namespace kernelc::prover
