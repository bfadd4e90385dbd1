#include "Witness/Witness.h"

using namespace mlir;

namespace kernelc::prover {

bool isCertain(const Race &race) {
  auto isExact = [](const Side &side) {
    return llvm::none_of(side.address, [](Term term) { return term->has(HasDerived); });
  };
  return race.finding.answer == Answer::Possible && !race.finding.formula->has(HasOpaque) &&
         !race.mayBeFenced && llvm::all_of(race.sides, isExact);
}

/// Of a loop whose test is hard, only the first iterations are sure to be reached.
static bool reachesIteration(Valuation &witness, const Side &side) {
  for (const Step *guard = side.access->path.guards; guard; guard = guard->previous)
    for (auto [counter, value] : llvm::zip(side.access->counters, side.counters))
      if (!guard->isExact && counter->symbol->op == guard->op && witness.evaluate(value) > 1)
        return false;
  return true;
}

/// Whether a requirement that is not followed restricts a parameter of `formula`.
static bool isRestrictedUnseen(Inquiry &inquiry, Term formula) {
  const Term background = inquiry.solver.getBackground();
  bool isRestricted = false;
  forEachSubterm(background, [&](Term opaque) {
    if (opaque->is(Symbol::Role::Opaque))
      forEachSubterm(opaque, [&](Term inner) {
        isRestricted |= inner->is(Symbol::Role::Param) && occursIn(inner, formula);
      });
  });
  return isRestricted;
}

std::optional<Valuation> findWitness(Inquiry &inquiry, const Race &race) {
  if (!isCertain(race) || isRestrictedUnseen(inquiry, race.finding.formula))
    return std::nullopt;
  // Where nothing rules out negative sizes, a race that needs none is shown without.
  SmallVector<Term> plain{race.finding.formula};
  forEachSubterm(race.finding.formula, [&](Term term) {
    if (inquiry.policy.expectsPlainRaces && term->is(Symbol::Role::Param))
      plain.push_back(inquiry.terms.within(term, Interval::of(1, 1024)));
  });
  std::optional<Valuation> witness;
  if (plain.size() > 1)
    witness = inquiry.solver.findWitness(inquiry.terms.all(plain));
  if (!witness)
    witness = inquiry.solver.findWitness(race.finding.formula);
  const bool isReached = witness && llvm::all_of(race.sides, [&](const Side &side) {
                           return reachesIteration(*witness, side);
                         });
  return isReached ? witness : std::nullopt;
}

std::optional<Valuation> findWitness(Inquiry &inquiry, const Divergence &divergence) {
  if (divergence.finding.answer != Answer::Possible || divergence.fork->condition->has(HasOpaque))
    return std::nullopt;
  return inquiry.solver.findWitness(divergence.finding.formula);
}

const Access *findFirstPoll(const Inquiry &inquiry) {
  simt::KernelOp kernel = inquiry.kernel;
  if (!inquiry.policy.fencesOrder ||
      !kernel.walk([](simt::FenceOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return nullptr;
  for (const Access &access : inquiry.trace.accesses) {
    Operation *op = access.op;
    auto loop = op->getParentOfType<scf::WhileOp>();
    if (!op->use_empty() &&
        (!isa<simt::LoadOp>(op) || (loop && loop.getBefore().isAncestor(op->getParentRegion()))))
      return &access;
  }
  return nullptr;
}

} // namespace kernelc::prover
