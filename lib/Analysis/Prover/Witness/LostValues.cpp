#include "Witness/LostValues.h"

#include "kc/abi.h"

namespace kernelc::prover {

static SmallVector<Term> findParams(ArrayRef<Term> roots, bool mustBeLost) {
  SmallVector<Term> params;
  forEachSubterm(roots, [&](Term term) {
    if (term->is(Symbol::Role::Param) && (!mustBeLost || !term->symbol->lost.empty()))
      params.push_back(term);
  });
  return params;
}

static bool isBoundedByLost(Term counter, Term failure) {
  return llvm::any_of(getConjuncts(failure), [&](Term part) {
    return occursIn(counter, part) && !findParams(part, /*mustBeLost=*/true).empty();
  });
}

/// The lost values, unless `failure` is also possible in an ordinary launch: the kernel's sizes are
/// large, a kernel with warp collectives has rows of whole warps, and what only shapes the launch
/// is as small as it can be.
static SmallVector<Term> findNeededValues(Inquiry &inquiry, Term failure, Term reach) {
  Terms &terms = inquiry.terms;
  Solver &solver = inquiry.solver;
  SmallVector<Term> lost = findParams({failure, solver.getBackground()}, /*mustBeLost=*/true);
  if (lost.empty())
    return {};
  constexpr int64_t largeSize = 1024, largeExponent = 16;
  SmallVector<Term> wishes{reach};
  auto wish = [&](Term condition) {
    wishes.push_back(condition);
    if (solver.decide(terms.all(wishes)) == Answer::Possible)
      return true;
    wishes.pop_back();
    return false;
  };
  if (inquiry.launch.hasWholeWarps)
    wish(terms.isZero(terms.mod(inquiry.launch.blockSize[0], terms.number(kc::abi::warp_size))));
  for (const Term value : findParams(failure, /*mustBeLost=*/true))
    if (!wish(terms.le(terms.number(largeSize), value)))
      wish(terms.le(terms.number(largeExponent), value));
  std::optional<Valuation> ordinary = solver.findWitness(terms.all(wishes));
  if (!ordinary)
    return lost;
  Substitution values;
  SmallVector<Term> pinned;
  for (const Term value : lost)
    pinned.push_back(terms.eq(value, values[value] = terms.number(ordinary->evaluate(value))));
  pinned.push_back(terms.substitute(failure, values));
  // A large size may bring threads into play, but a loop that it drives too far is its own doing.
  constexpr int64_t fewIterations = 3;
  forEachSubterm(failure, [&](Term term) {
    if (term->is(Symbol::Role::Counter) && isBoundedByLost(term, failure))
      pinned.push_back(terms.le(term, terms.number(fewIterations)));
  });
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

static SmallVector<Term> findLostElements(const Policy &policy, ArrayRef<Term> address) {
  SmallVector<Term> elements;
  forEachSubterm(address, [&](Term term) {
    if (term->is(Symbol::Role::Data) && llvm::is_contained(policy.lostArrays, term->symbol->name))
      elements.push_back(term);
  });
  return elements;
}

Term findRepeatedIndex(Inquiry &inquiry, const Race &race) {
  const auto &[a, b] = race.sides;
  const SmallVector<Term> first = findLostElements(inquiry.policy, a.address),
                          second = findLostElements(inquiry.policy, b.address);
  // A sum into a place that data picks is meant for indices that repeat.
  if ((first.empty() && second.empty()) ||
      llvm::any_of(simt::AccessOpInterface(a.access->op).getBuffer().getUsers(),
                   llvm::IsaPred<simt::LoadOp>))
    return nullptr;
  Terms &terms = inquiry.terms;
  SmallVector<Term> readAlike{race.finding.formula};
  for (const Term mine : first)
    for (const Term theirs : second)
      if (mine->symbol == theirs->symbol &&
          llvm::count_if(first, [&](Term each) { return each->symbol == mine->symbol; }) == 1)
        readAlike.push_back(terms.eq(mine->operands, theirs->operands));
  if (readAlike.size() > 1 && inquiry.solver.decide(terms.all(readAlike)) == Answer::Possible)
    return nullptr;
  return first.empty() ? second.front() : first.front();
}

} // namespace kernelc::prover
