// A formula as bit-vectors, for the hashes and bit tricks on which linear arithmetic is lost. Each
// term gets as many bits as its range needs, so nothing wraps. Large products are left free.
#pragma once

#include "Logic/LinearProblem.h"

namespace kernelc::prover {

/// Every solution of the formula is one of this problem.
class BitProblem {
public:
  BitProblem(Terms &terms, Z3Context &z3, Term formula);
  BitProblem(const BitProblem &) = delete;
  ~BitProblem();

  /// Whether it has a solution. Nothing if the work ran out.
  std::optional<bool> solve();
  /// That solution, if the formula is really true in it.
  std::optional<Valuation> replay();

private:
  void require(Z3_ast condition) { Z3_solver_assert(context, solver, condition); }
  Z3_ast number(const Number &value, unsigned width);
  Z3_ast translate(Term term);
  Z3_ast translate(Term term, unsigned width);
  Z3_ast translateUncached(Term term);
  Z3_ast translateDivision(Term term);
  Z3_ast translateScramble(Term term);
  Z3_ast translateExponent(Term power, unsigned width);
  Z3_ast makeFree(Term term);
  Z3_ast makeSymbol(Term term);
  Z3_ast areEqual(Term a, Term b);

  Terms &terms;
  Z3Context &z3;
  Z3_context context;
  Z3_solver solver;
  Term formula;
  llvm::DenseMap<Term, Z3_ast> translations;
  llvm::DenseMap<const Symbol *, SmallVector<Term>> applications;
  SmallVector<Lemma> definitions;
  bool isTooWide = false;
};

} // namespace kernelc::prover
