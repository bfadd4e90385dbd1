// Decides formulas with Z3, which is shown only linear arithmetic: each product, quotient and bit
// operation is a variable of its own, tied to its operands by lemmas.
#pragma once

#include "kernelc/Analysis/Prover/Term.h"

#include "llvm/ADT/DenseSet.h"

#include <map>
#include <memory>

namespace kernelc::prover {

/// Concrete values of symbols, with which any term can be evaluated exactly.
class Witness {
public:
  /// A symbol with no value yet gets one from `choose`, or else the least natural one.
  Number evaluate(Term term, llvm::function_ref<Number(Term)> choose = nullptr);

private:
  llvm::DenseMap<Term, Number> values;
  std::map<std::pair<const Symbol *, std::vector<Number>>, Number> functions;
};

enum class Answer : uint8_t { Impossible, Possible, Unknown };

/// Z3's two procedures for linear arithmetic, by its numbers. Each is lost on questions that the
/// other finds easy.
enum class Procedure : uint8_t { Simplex = 2, LinearReal = 6 };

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
  /// As small as can be found. For a formula that `decide` called possible.
  std::optional<Witness> findWitness(Term formula);

private:
  class Query;
  struct Z3;

  Procedure choose(Term formula) const;
  Answer ask(Term formula, unsigned rounds);

  Terms &terms;
  Procedure first;
  SmallVector<Term> background;
  std::unique_ptr<Z3> z3;
  llvm::DenseMap<Term, SmallVector<Term>> definitions;
  llvm::DenseMap<Term, Answer> quickAnswers, answers;
  /// The formulas on which the first procedure has run out of work.
  llvm::DenseSet<Term> tooHard;
  /// How much of the budget may still go into questions that need more than their allowance.
  int64_t spare;
};

} // namespace kernelc::prover
