#include "Logic/Solver.h"

#include "Search/Refinement.h"

#include "Logic/BitProblem.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;

namespace kernelc::prover {

/// Shares of the budget. What an easy question leaves of its allowance is spare for the hard ones,
/// so that a kernel with many of those is refused early.
static constexpr int64_t allowance = 40'000, initialSpare = 2'000'000, questionLimit = 600'000;
static constexpr unsigned maxRounds = 16;

Solver::Solver(Terms &terms, Procedure first) : terms(terms), first(first), spare(initialSpare) {}
Solver::~Solver() = default;

Z3Context &Solver::getZ3() { return z3 ? *z3 : *(z3 = std::make_unique<Z3Context>()); }

Procedure Solver::choose(Term formula) const {
  return tooHard.contains(formula) == (first == Procedure::Simplex) ? Procedure::LinearReal
                                                                    : Procedure::Simplex;
}

/// `background` without the hard conditions on parameters that `formula` does not mention.
static Term keepRelevant(Terms &terms, Term background, Term formula) {
  DenseSet<Term> mentioned;
  forEachSubterm(formula, [&](Term term) { mentioned.insert(term); });
  return terms.all(filter_to_vector(getConjuncts(background), [&](Term condition) {
    bool isForeign = false, isHard = false;
    forEachSubterm(condition, [&](Term term) {
      isForeign |= term->is(Symbol::Role::Param) && !mentioned.contains(term);
      isHard |= term->kind != Kind::Sum && term->kind != Kind::Symbol && !term->isCondition();
    });
    return !isForeign || !isHard;
  }));
}

Answer Solver::ask(Term formula, Term premises, unsigned rounds) {
  if (terms.budget.isSpent())
    return Answer::Unknown;
  const int64_t before = terms.budget.getAvailable();
  Answer answer = Answer::Unknown;
  {
    const Budget::Share share(terms.budget, std::min(spare + allowance, questionLimit));
    LinearProblem problem(terms, getZ3(), choose(formula), terms.all({formula, premises}));
    Refinement refinement(terms, problem);
    if (refinement.search({}, rounds))
      answer = Answer::Possible;
    else if (problem.isRefuted())
      answer = Answer::Impossible;
    else if (refinement.isExhausted && premises == getBackground())
      tooHard.insert(formula);
    if (answer == Answer::Possible && premises == getBackground())
      firstSolutions.emplace(formula, std::move(refinement.solution));
  }
  spare = std::max<int64_t>(spare + allowance - (before - terms.budget.getAvailable()), 0);
  return answer;
}

Answer Solver::askAsBits(Term formula) {
  if (terms.budget.isSpent() || bitQuestionsLeft == 0)
    return Answer::Unknown;
  BitProblem problem(terms, getZ3(), terms.all({formula, getBackground()}));
  const std::optional<bool> isSolvable = problem.solve();
  if (isSolvable == false)
    return Answer::Impossible;
  std::optional<Valuation> solution = isSolvable ? problem.replay() : std::nullopt;
  if (!solution) {
    // One that runs out of work stands for several.
    bitQuestionsLeft = isSolvable ? bitQuestionsLeft - 1 : 0;
    return Answer::Unknown;
  }
  solutions.emplace(formula, std::move(*solution));
  return Answer::Possible;
}

static bool hasBitOperations(Term formula) {
  bool found = false;
  forEachSubterm(formula, [&](Term term) {
    found |= term->kind == Kind::BitAnd || term->kind == Kind::BitXor;
  });
  return found;
}

bool Solver::isImpossible(Term formula) {
  if (formula->isFalse())
    return true;
  auto [answer, isNew] = quickAnswers.try_emplace(formula, Answer::Impossible);
  if (isNew) {
    const Term whole = getBackground(), relevant = keepRelevant(terms, whole, formula);
    if (relevant == whole || ask(formula, relevant, 0) != Answer::Impossible)
      answer->second = ask(formula, whole, 0);
  }
  return answer->second == Answer::Impossible;
}

bool Solver::isPlainlyPossible(Term formula) {
  return !isImpossible(formula) && quickAnswers.lookup(formula) == Answer::Possible;
}

Answer Solver::decide(Term formula) {
  if (formula->isFalse())
    return Answer::Impossible;
  if (const Answer quick = quickAnswers.lookup_or(formula, Answer::Unknown);
      quick != Answer::Unknown)
    return quick;
  auto [answer, isNew] = answers.try_emplace(formula, Answer::Unknown);
  if (!isNew)
    return answer->second;
  if (formula->has(HasScramble))
    return answer->second = askAsBits(formula);
  const Procedure tried = choose(formula);
  answer->second = ask(formula, getBackground(), maxRounds);
  if (choose(formula) != tried)
    answer->second = ask(formula, getBackground(), maxRounds);
  if (answer->second == Answer::Unknown && hasBitOperations(formula))
    answer->second = askAsBits(formula);
  return answer->second;
}

Finding Solver::decideByExponents(Term formula) {
  Term exponent = nullptr;
  forEachSubterm(formula, [&](Term term) {
    if (!exponent && term->kind == Kind::Power && term->operands[0]->isKnownAtLaunch() &&
        !term->operands[0]->isConstant())
      exponent = term->operands[0];
  });
  const Interval range = exponent ? terms.getRange(exponent) : Interval();
  if (!exponent || range.high - range.low >= 64 || terms.budget.isSpent())
    return {Answer::Unknown, formula};
  for (Number value = range.low; value <= range.high; ++value) {
    const Term constant = terms.number(value);
    const Term pinned = terms.all(
        {terms.eq(exponent, constant), terms.substitute(formula, {{exponent, constant}})});
    if (isImpossible(pinned))
      continue;
    Finding finding = decideByExponents(pinned);
    if (finding.answer == Answer::Unknown)
      finding.answer = decide(finding.formula);
    if (finding.answer != Answer::Impossible)
      return finding;
  }
  return {Answer::Impossible};
}

std::optional<Valuation> Solver::findWitness(Term formula) {
  if (const auto known = solutions.find(formula); known != solutions.end())
    return known->second;
  const auto found = firstSolutions.find(formula);
  std::optional<Valuation> unshrunk =
      found == firstSolutions.end() ? std::nullopt : std::optional(found->second);
  if (terms.budget.isSpent())
    return unshrunk;
  const Budget::Share share(terms.budget, questionLimit);
  LinearProblem problem(terms, getZ3(), choose(formula), terms.all({formula, getBackground()}));
  Refinement refinement(terms, problem);
  if (!refinement.search({}, maxRounds))
    return unshrunk;
  refinement.shrinkSolution();
  return std::move(refinement.solution);
}

} // namespace kernelc::prover
