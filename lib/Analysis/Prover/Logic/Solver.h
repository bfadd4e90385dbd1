// Decides formulas, and remembers the answers.
#pragma once

#include "kernelc/Analysis/Prover/Policy.h"
#include "kernelc/Analysis/Prover/Term.h"
#include "llvm/ADT/DenseSet.h"

#include <memory>

namespace kernelc::prover {

class Z3Context;

enum class Answer : uint8_t { Impossible, Possible, Unknown };

struct Finding {
  Answer answer;
  /// If it is possible, a formula of which any solution shows that.
  Term formula = nullptr;
};

/// Call it only outside any `Terms::Scope`, since it keeps the lemmas that it builds.
class Solver {
public:
  /// `decide` turns to the other procedure where `first` runs out of work.
  Solver(Terms &terms, Procedure first);
  ~Solver();

  /// Adds to what every later question takes for granted.
  void addBackground(Term condition) { background.push_back(condition); }
  Term getBackground() const { return terms.all(background); }

  /// A quick attempt, with general lemmas only.
  bool isImpossible(Term formula);
  /// The same attempt, for a solution.
  bool isPlainlyPossible(Term formula);
  /// `Possible` only if values were found under which `formula` really evaluates to true.
  Answer decide(Term formula);
  /// Decides it for each value of the launch's exponents, which turns masks into remainders.
  Finding decideByExponents(Term formula);
  /// As small as can be found. For a formula that `decide` called possible.
  std::optional<Valuation> findWitness(Term formula);

private:
  Z3Context &getZ3();
  Procedure choose(Term formula) const;
  Answer ask(Term formula, Term premises, unsigned rounds);
  Answer askAsBits(Term formula);

  Terms &terms;
  Procedure first;
  SmallVector<Term> background;
  std::unique_ptr<Z3Context> z3;
  llvm::DenseMap<Term, Answer> quickAnswers, answers;
  /// Those of the solver for bit-vectors.
  std::map<Term, Valuation> solutions;
  /// Those that answered a question. They are not small, but a second search may find none.
  std::map<Term, Valuation> firstSolutions;
  int bitQuestionsLeft = 6;
  /// The formulas on which the first procedure has run out of work.
  llvm::DenseSet<Term> tooHard;
  /// How much of the budget may still go into questions that need more than their allowance.
  int64_t spare;
};

} // namespace kernelc::prover
