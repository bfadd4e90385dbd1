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

/// A parameter that must be negative for `failure`, or null. In that case adds to `failure` that
/// none is.
static Term findNegativeSize(Inquiry &inquiry, Term &failure) {
  Terms &terms = inquiry.terms;
  SmallVector<Term> natural{failure};
  for (const Term param : findParams(failure, /*mustBeLost=*/false)) {
    natural.push_back(terms.le(terms.number(0), param));
    if (!natural.back()->isTrue() && inquiry.solver.isImpossible(terms.all(natural)))
      return param;
  }
  failure = terms.all(natural);
  return nullptr;
}

SmallVector<Term> findDoubtfulValues(Inquiry &inquiry, Term failure, Term reach,
                                     ArrayRef<Term> subjects) {
  if (inquiry.policy.enforcesChecks)
    return {};
  if (SmallVector<Term> lost = findParams(subjects, /*mustBeLost=*/true); !lost.empty())
    return lost;
  if (const Term size = findNegativeSize(inquiry, failure))
    return {size};
  return findNeededValues(inquiry, failure, reach);
}

SmallVector<Term> findDoubtfulValuesInBlock(Inquiry &inquiry, Term failure, Term reach,
                                            ArrayRef<Term> places) {
  if (inquiry.policy.enforcesChecks || !findParams(places, /*mustBeLost=*/true).empty() ||
      !llvm::all_of(inquiry.launch.blockSize, std::mem_fn(&Node::isConstant)))
    return findDoubtfulValues(inquiry, failure, reach, {});
  const Term size = findNegativeSize(inquiry, failure);
  return size ? SmallVector<Term>{size} : SmallVector<Term>();
}

} // namespace kernelc::prover
