#include "Search/Excuses.h"

#include "Search/Integers.h"
#include "Witness/Trials.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

Term supposeNoOverflow(Inquiry &inquiry, Term formula, ArrayRef<Operation *> sites) {
  Terms &terms = inquiry.terms;
  if (!sites.empty() || !inquiry.excused.empty())
    formula = terms.replaceWrappings(formula, [&](Operation *site, Term ideal, Term actual) {
      return inquiry.excused.contains(site) || llvm::is_contained(sites, site)
                 ? ideal
                 : terms.wrapping(site, ideal, actual);
    });
  return inquiry.facts.suppose(inquiry.launch.nameSquaredPositions(formula));
}

bool excuseTickets(Inquiry &inquiry, Term formula) {
  if (!inquiry.policy.enforcesChecks || !formula->has(HasWrapping))
    return false;
  llvm::SetVector<Operation *> counters, arithmetic;
  forEachSubterm(formula, [&](Term term) {
    if (!term->site || inquiry.excused.contains(term->site) ||
        inquiry.integers.isRuledOut(term->site))
      return;
    bool hasTicket = false;
    forEachSubterm(term, [&](Term inner) { hasTicket |= inner->is(Role::Ticket); });
    if (isa<simt::AtomicUpdateOp>(term->site))
      counters.insert(term->site);
    else if (hasTicket && isSignedArithmetic(term->site) && !isHashing(term->site))
      arithmetic.insert(term->site);
  });
  auto suffices = [&] {
    return inquiry.isImpossible(supposeNoOverflow(inquiry, formula, arithmetic.getArrayRef()));
  };
  if (counters.empty() || suffices())
    return false;
  arithmetic.insert_range(counters);
  if (!suffices())
    return false;
  inquiry.excused.insert_range(arithmetic);
  return true;
}

static Term limitToSmallLaunches(Inquiry &inquiry, Term formula) {
  Terms &terms = inquiry.terms;
  SmallVector<Term> limits{formula};
  forEachSubterm(formula, [&](Term term) {
    if (term->is(Role::Param) ||
        (term->kind == Kind::Symbol && term->symbol->role >= Role::Counter &&
         !term->is(Role::Scrambled)))
      limits.push_back(terms.within(term, Interval::of(-8, 8)));
  });
  for (const Term size : inquiry.launch.gridSize)
    if (!size->isConstant())
      limits.push_back(terms.le(size, terms.number(16)));
  return terms.all(limits);
}

/// Where no check makes it true, nobody would take it for granted that a `short` does not wrap.
static bool mayBeExcused(const Policy &policy, Operation *site) {
  return policy.enforcesChecks || site->getResult(0).getType().getIntOrFloatBitWidth() >= 32;
}

std::optional<Objection> objectOrExcuse(Inquiry &inquiry, Term formula, Term checked) {
  Terms &terms = inquiry.terms;
  Solver &solver = inquiry.solver;
  auto suppose = [&](ArrayRef<Operation *> sites) {
    return supposeNoOverflow(inquiry, checked, sites);
  };
  llvm::SetVector<Operation *> found;
  bool hasHash = false;
  forEachSubterm(supposeNoOverflow(inquiry, formula, {}), [&](Term term) {
    hasHash |= term->site && isHashing(term->site);
    if (term->site && !isHashing(term->site) && !inquiry.integers.isRuledOut(term->site) &&
        mayBeExcused(inquiry.policy, term->site))
      found.insert(term->site);
  });
  SmallVector<Operation *> sites = found.takeVector();
  // No witness may rest on what these give after an overflow, which is not known.
  const Term defined = suppose(llvm::filter_to_vector(
      sites, llvm::IsaPred<simt::AtomicUpdateOp, simt::PrefixSumOp, LLVM::FreezeOp>));
  if (inquiry.policy.expectsPlainRaces) {
    if (const Term guessed = hasHash ? findByTrial(terms, solver, defined) : nullptr)
      return Objection{guessed, true};
    if (const Term plain =
            checked->has(HasProduct) ? findPlainLaunch(terms, solver, defined) : nullptr)
      return Objection{plain, true};
  }
  if (sites.empty() || inquiry.isImpossible(checked))
    return std::nullopt;

  // What wraps even in a small launch is meant to, or is the very bug.
  const Term small = limitToSmallLaunches(inquiry, defined);
  if (solver.decide(small) == Answer::Possible)
    return Objection{small, true};
  if (solver.decide(suppose(sites)) != Answer::Impossible)
    return Objection{defined, solver.decide(defined) == Answer::Possible};
  for (size_t next = sites.size(); next-- > 0;) {
    SmallVector<Operation *> fewer(sites);
    fewer.erase(fewer.begin() + next);
    if (solver.isImpossible(suppose(fewer)))
      sites = fewer;
  }
  inquiry.excused.insert_range(sites);
  return std::nullopt;
}

} // namespace kernelc::prover
