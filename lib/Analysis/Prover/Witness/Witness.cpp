#include "Witness/Witness.h"

using namespace mlir;

namespace kernelc::prover {

static bool dependsOnlyOnBlock(ArrayRef<Term> address) {
  return llvm::all_of(address, [](Term term) { return term->level <= Level::Block; });
}

bool isCertain(const Race &race) {
  auto isExact = [](const Side &side) {
    return llvm::none_of(side.address, [](Term term) { return term->has(HasDerived); });
  };
  // What the kernel has put in shared memory may elect one thread to write a common place.
  auto restsOnStores = [](const Side &side) {
    bool rests = false;
    forEachSubterm(getConditions(side.access->path.guards), [&](Term term) {
      auto buffer = term->is(Symbol::Role::Derived) ? term->symbol->op : nullptr;
      rests |= isa_and_nonnull<simt::SharedOp>(buffer) && term->level > Level::Block;
    });
    return rests;
  };
  const bool isOneStore = race.sides[0].access->op == race.sides[1].access->op &&
                          dependsOnlyOnBlock(race.sides[0].address);
  return race.finding.answer == Answer::Possible && !(isOneStore && restsOnStores(race.sides[0])) &&
         !race.finding.formula->has(HasOpaque) && !race.mayBeFenced &&
         llvm::all_of(race.sides, isExact);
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

} // namespace kernelc::prover
