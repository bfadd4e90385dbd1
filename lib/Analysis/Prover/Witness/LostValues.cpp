#include "Witness/LostValues.h"

namespace kernelc::prover {

static SmallVector<Term> findParams(ArrayRef<Term> roots, bool mustBeLost) {
  SmallVector<Term> params;
  forEachSubterm(roots, [&](Term term) {
    if (term->is(Symbol::Role::Param) && (!mustBeLost || !term->symbol->lost.empty()))
      params.push_back(term);
  });
  return params;
}

/// The lost values, unless `failure` is also possible in an ordinary launch: the kernel's sizes are
/// large, and what only shapes the launch is as small as it can be.
static SmallVector<Term> findNeededValues(Inquiry &inquiry, Term failure, Term reach) {
  Terms &terms = inquiry.terms;
  Solver &solver = inquiry.solver;
  SmallVector<Term> lost = findParams({failure, solver.getBackground()}, /*mustBeLost=*/true);
  if (lost.empty())
    return {};
  constexpr int64_t largeSize = 1024;
  SmallVector<Term> wishes{reach};
  for (const Term value : findParams(failure, /*mustBeLost=*/true)) {
    wishes.push_back(terms.le(terms.number(largeSize), value));
    if (!solver.isPlainlyPossible(terms.all(wishes)))
      wishes.pop_back();
  }
  std::optional<Valuation> ordinary = solver.findWitness(terms.all(wishes));
  if (!ordinary)
    return lost;
  Substitution values;
  SmallVector<Term> pinned;
  for (const Term value : lost)
    pinned.push_back(terms.eq(value, values[value] = terms.number(ordinary->evaluate(value))));
  pinned.push_back(terms.substitute(failure, values));
  return solver.decide(terms.all(pinned)) == Answer::Possible ? SmallVector<Term>() : lost;
}

SmallVector<Term> findDoubtfulValues(Inquiry &inquiry, Term failure, Term reach,
                                     ArrayRef<Term> subjects) {
  if (inquiry.policy.enforcesChecks)
    return {};
  if (SmallVector<Term> lost = findParams(subjects, /*mustBeLost=*/true); !lost.empty())
    return lost;
  Terms &terms = inquiry.terms;
  SmallVector<Term> params = findParams(failure, /*mustBeLost=*/false), natural{failure};
  for (const Term param : params) {
    natural.push_back(terms.le(terms.number(0), param));
    if (!natural.back()->isTrue() && inquiry.solver.isImpossible(terms.all(natural)))
      return {param};
  }
  return findNeededValues(inquiry, terms.all(natural), reach);
}

} // namespace kernelc::prover
