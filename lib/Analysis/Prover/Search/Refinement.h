// Adds lemmas to a linear problem until it has no solution, or one that is real.
#pragma once

#include "Logic/LinearProblem.h"
#include "Search/Products.h"

namespace kernelc::prover {

class Refinement {
public:
  Refinement(Terms &terms, LinearProblem &problem);

  /// Whether `solution` now makes the formula true. In `rounds` attempts, it goes on to hold
  /// operands still once the general lemmas are used up.
  bool search(ArrayRef<Term> assumptions, unsigned rounds);
  /// Moves `solution` towards small numbers.
  void shrinkSolution();

  Valuation solution;
  /// Whether Z3 has run out of work at some point.
  bool isExhausted = false;

private:
  enum class Progress : uint8_t { Solved, Refined, Stuck, Failed };

  void noteProducts();
  void pinOperands(SmallVector<Term> &pins, SmallVector<Lemma> &lemmas);
  Progress replay(SmallVector<Term> *pins);
  Progress refine(ArrayRef<Term> assumptions, SmallVector<Term> *pins);

  Terms &terms;
  LinearProblem &problem;
  ProductLemmas products{terms};
  size_t notedSubterms = 0;
};

} // namespace kernelc::prover
