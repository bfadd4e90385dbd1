#include "Search/Refinement.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace kernelc::prover {

Refinement::Refinement(Terms &terms, LinearProblem &problem) : terms(terms), problem(problem) {
  noteProducts();
  SmallVector<Lemma> lemmas;
  Lemma::relateBitOperations(terms, problem.getSubterms(), lemmas);
  products.relateSquares(problem.getSubterms(), lemmas);
  products.relateQuotients(problem.getSubterms(), lemmas);
  problem.add(lemmas);
  noteProducts();
}

void Refinement::noteProducts() {
  while (notedSubterms < problem.getSubterms().size() && !terms.budget.isSpent()) {
    SmallVector<Lemma> lemmas;
    products.add(problem.getSubterms()[notedSubterms++], lemmas);
    problem.add(lemmas);
  }
}

/// Teaches Z3 each product at the present value of one operand, and lists those values.
void Refinement::pinOperands(SmallVector<Term> &pins, SmallVector<Lemma> &lemmas) {
  for (const Term atom : problem.getSubterms()) {
    if (atom->kind != Kind::Product && atom->kind != Kind::BitAnd)
      continue;
    auto rank = [](Term term) {
      return std::tuple(term->level, term->has(HasCounter), term->range.high - term->range.low);
    };
    const Term pinned =
        *min_element(atom->operands, [&](Term a, Term b) { return rank(a) < rank(b); });
    // Large coefficients would make every later step slow.
    constexpr int64_t maxPinned = 4096;
    const Number wanted = problem.getValue(pinned);
    const Term value =
        terms.number(abs(wanted) <= maxPinned ? wanted : mod(wanted, Number(16)) + 1);
    pins.push_back(terms.eq(pinned, value));
    lemmas.push_back(Lemma::pinOperand(terms, atom, pinned, value));
  }
}

/// Evaluates the formula with the solution's symbols. If it is false, adds the lemmas that the
/// solution breaks, or else pins operands.
Refinement::Progress Refinement::replay(SmallVector<Term> *pins) {
  auto claimed = [&](Term term) { return problem.getValue(term); };
  if (Valuation candidate; candidate.evaluate(problem.getFormula(), claimed) != 0) {
    solution = std::move(candidate);
    return Progress::Solved;
  }
  SmallVector<Lemma> lemmas;
  products.findBroken(claimed, lemmas);
  erase_if(lemmas, [&](Lemma lemma) { return problem.has(lemma); });
  const Progress progress = lemmas.empty() ? Progress::Stuck : Progress::Refined;
  if (progress == Progress::Stuck && pins)
    pinOperands(*pins, lemmas);
  problem.add(lemmas);
  if (std::exchange(products.hasNewProducts, false))
    noteProducts();
  return progress;
}

Refinement::Progress Refinement::refine(ArrayRef<Term> assumptions, SmallVector<Term> *pins) {
  while (true) {
    const std::optional<bool> isSolvable = problem.solve(assumptions);
    isExhausted |= !isSolvable;
    if (isSolvable != true)
      return Progress::Failed;
    if (const Progress progress = replay(pins); progress != Progress::Refined)
      return progress;
  }
}

bool Refinement::search(ArrayRef<Term> assumptions, unsigned rounds) {
  constexpr unsigned maxPinnedRounds = 3;
  for (unsigned round = 0;; ++round) {
    SmallVector<Term> pins(assumptions);
    Progress progress = refine(assumptions, round < rounds ? &pins : nullptr);
    if (progress != Progress::Stuck || round == rounds)
      return progress == Progress::Solved;
    // With those operands held still, the problem is truly linear.
    for (unsigned pinned = 0; pinned < maxPinnedRounds && progress == Progress::Stuck; ++pinned)
      progress = refine(SmallVector<Term>(pins), &pins);
    if (progress == Progress::Solved)
      return true;
  }
}

void Refinement::shrinkSolution() {
  SmallVector<Term> symbols;
  forEachSubterm(problem.getFormula(), [&](Term term) {
    if (term->kind == Kind::Symbol && problem.mentions(term))
      symbols.push_back(term);
  });
  sort(symbols, [](Term a, Term b) {
    auto rank = [](Term term) { return std::tuple(term->isInput(), term->symbol->role, term->id); };
    return rank(a) < rank(b);
  });
  constexpr size_t maxShrunk = 32;
  SmallVector<Term> kept;
  for (const Term symbol : ArrayRef(symbols).take_front(maxShrunk)) {
    // A size of 0 or less is the more surprising, so it is shown only where it matters.
    const int64_t least = symbol->isInput() ? 1 : 0;
    SmallVector<Interval> ranges;
    for (const int64_t most : {0, 1, 2, 4, 16, 64, 256, 1024, 65536})
      if (most >= least)
        ranges.push_back(Interval::of(least, most));
    ranges.append({Interval::of(0, 0), Interval::of(-1, 0), Interval::of(-1024, 0)});
    for (const Interval &range : ranges) {
      kept.push_back(terms.within(symbol, range));
      if (solution.evaluate(kept.back()) != 0 || search(kept, 2))
        break;
      kept.pop_back();
    }
  }
}

} // namespace kernelc::prover
