// A formula as Z3 sees it. Z3 is shown only linear arithmetic: each product, quotient and bit
// operation is a variable of its own, tied to its operands by lemmas.
#pragma once

#include "Logic/Lemmas.h"

#include "kernelc/Analysis/Prover/Policy.h"
#include "llvm/ADT/DenseSet.h"

#include <z3.h>

namespace kernelc::prover {

/// What the problems of one store of terms share.
class Z3Context {
public:
  Z3Context();
  Z3Context(const Z3Context &) = delete;
  ~Z3Context() { Z3_del_context(context); }

private:
  friend class BitProblem;
  friend class LinearProblem;

  /// Takes a reference to `solver`, and bounds the work of each of its checks.
  Z3_solver limit(Z3_solver solver, unsigned units, std::optional<Procedure> procedure = {});
  /// Whether it has a solution in which the assumptions hold. Nothing if the work ran out.
  std::optional<bool> check(Z3_solver solver, ArrayRef<Z3_ast> assumptions, Budget &budget);
  void chargeWork(Z3_solver solver, double seconds, Budget &budget);

  Z3_ast number(const Number &value) const;
  Number read(Z3_ast numeral) const;
  Z3_ast translate(Term term);
  Z3_ast apply(const void *function, ArrayRef<Z3_ast> operands);

  Z3_context context;
  Z3_sort integer;
  llvm::DenseMap<Term, Z3_ast> translations;
  llvm::DenseMap<const void *, Z3_func_decl> functions;
  llvm::DenseMap<Term, SmallVector<Lemma>> definitions;
  /// Z3 counts its work from the start of the context.
  uint64_t work = 0;
};

/// Every solution of the formula is one of this problem, whichever lemmas are added.
class LinearProblem {
public:
  LinearProblem(Terms &terms, Z3Context &z3, Procedure procedure, Term formula);
  LinearProblem(const LinearProblem &) = delete;
  ~LinearProblem();

  void add(ArrayRef<Lemma> lemmas);
  /// Whether there is a solution in which the assumptions hold. Nothing if the work ran out.
  std::optional<bool> solve(ArrayRef<Term> assumptions);
  /// Whether the formula itself has been shown to have no solution.
  bool isRefuted() const { return refuted; }

  /// What the last solution takes an integer term to be, which need not be its true value.
  Number getValue(Term term);
  Term getFormula() const { return formula; }
  /// All that Z3 has been shown, in that order and operands first.
  ArrayRef<Term> getSubterms() const { return subterms; }
  bool mentions(Term term) const { return seen.contains(term); }
  bool has(Lemma lemma) const {
    return lemma.getTerm()->isTrue() || asserted.contains(lemma.getTerm());
  }

private:
  void assertAll(SmallVector<Term> pending);
  void discover(Term term, SmallVector<Term> &pending);

  Terms &terms;
  Z3Context &z3;
  Z3_context context;
  Z3_solver solver;
  Z3_model model = nullptr;
  Term formula;
  llvm::DenseSet<Term> seen, asserted;
  SmallVector<Term> subterms;
  llvm::DenseMap<Term, Number> values;
  bool refuted = false;
};

} // namespace kernelc::prover
