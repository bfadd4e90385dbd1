#include "Core/Divergence.h"

#include "Order/Fences.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;

namespace kernelc::prover {

/// Whether `collective` does not wait for threads that have exited. A shuffle would read from them.
static bool forgivesExits(const Policy &policy, Operation *collective) {
  return policy.excusesExitedThreads && !isa<simt::ShuffleOp>(collective) &&
         getGroup(collective) != Level::Launch &&
         !simt::isBarrier(collective, simt::CollectiveScope::tile);
}

/// Whether the second thread, once `parts` has kept it from the fork's collective, leaves each loop
/// around the fork, meets no collective at which it would wait for the first, and has no work left
/// where their ways join.
static bool leavesKernel(Inquiry &inquiry, const Fork &fork, Term parts,
                         llvm::function_ref<Term(Term)> inSecond) {
  Terms &terms = inquiry.terms;
  const Trace &trace = inquiry.trace;
  SmallVector<Term> known{parts};
  for (const Term counter : fork.counters) {
    const LoopEnd end = trace.loopEnds.lookup(counter);
    if (!inquiry.isImpossible(terms.all({parts, inSecond(end.test)})))
      return false;
    if (end.trips)
      known.push_back(terms.eq(inSecond(end.trips), counter));
  }
  const Term left = terms.all(known);
  auto isMissed = [&](const Path &path) {
    return inquiry.isImpossible(terms.all({left, inSecond(terms.all(getPremises(path, {})))}));
  };
  return llvm::all_of(llvm::drop_begin(trace.collectives, fork.nextCollective),
                      [&](const Collective &later) {
                        // Its own warp's collectives have forks of their own.
                        return (simt::spansWarps(fork.collective) && !simt::spansWarps(later.op)) ||
                               isMissed(later.path);
                      }) &&
         llvm::all_of(trace.accesses, [&](const Access &access) {
           return fork.op->isAncestor(access.op) || !isBefore(fork.op, access.op) ||
                  isMissed(access.path);
         });
}

static std::vector<Stray> findStrays(Inquiry &inquiry) {
  Terms &terms = inquiry.terms;
  for (const Collective &collective : inquiry.trace.collectives) {
    if (collective.isStray->isFalse() || simt::isUnsafe(collective.op))
      continue;
    const Finding finding =
        inquiry.settle(terms.all({terms.all(getPremises(collective.path, collective.isStray)),
                                  collective.isStray}),
                       [&] { return terms.all(getConditions(collective.path.checks)); });
    if (finding.answer != Answer::Impossible)
      return {{&collective, finding}};
  }
  return {};
}

Divergences findDivergences(Inquiry &inquiry) {
  Divergences divergences;
  divergences.strays = findStrays(inquiry);
  Terms &terms = inquiry.terms;
  Launch &launch = inquiry.launch;
  DenseSet<Operation *> reported;
  for (const Stray &stray : divergences.strays)
    reported.insert(stray.collective->op);
  for (const Fork &fork : inquiry.trace.forks) {
    if (terms.budget.isSpent())
      break;
    const Level group = getWidestGroup(fork.collective);
    const bool isCluster = simt::isBarrier(fork.collective, simt::CollectiveScope::cluster);
    const bool isTile = simt::isBarrier(fork.collective, simt::CollectiveScope::tile);
    const Term team = isCluster              ? launch.cluster
                      : isTile               ? launch.tile
                      : group == Level::Warp ? launch.warp
                                             : nullptr;
    const bool isNarrowest = simt::getLanes(fork.collective) == launch.groupLanes;
    if (fork.condition->level <= (isTile        ? Level::Block
                                  : isNarrowest ? Level::Group
                                                : group) ||
        reported.contains(fork.op) || reported.contains(fork.collective))
      continue;
    auto inSecond = [&](Term term) {
      return launch.inOtherThread(term, [&](Term variable) {
        return !variable->is(Symbol::Role::ThreadId) &&
               (isCluster ? variable != launch.block[0]
                          : group != Level::Launch || !variable->is(Symbol::Role::BlockId));
      });
    };
    const Term isNamed =
        fork.members->isTrue()
            ? fork.members
            : terms.substitute(fork.members, {{launch.partner, inSecond(launch.lane)}});
    const Term parts =
        terms.all({terms.all(getPremises(fork.inside, fork.condition)), fork.condition,
                   inSecond(terms.all(getPremises(fork.path, fork.condition))),
                   inSecond(terms.negate(fork.condition)), isNamed,
                   team ? terms.eq(team, inSecond(team)) : terms.truth(true)});
    const Finding finding = inquiry.settle(parts, [&] {
      const Term checks = terms.all(getConditions(fork.path.checks));
      return terms.all({checks, inSecond(checks)});
    });
    if (finding.answer == Answer::Impossible)
      continue;
    if (fork.op != fork.collective && forgivesExits(inquiry.policy, fork.collective)) {
      for (const Term counter : fork.counters)
        if (inquiry.trace.loopEnds.lookup(counter).isTakenAsUniform)
          divergences.wrongGuesses.insert({counter->symbol->op, GuessedUniformTrips});
      if (leavesKernel(inquiry, fork, parts, inSecond)) {
        divergences.exits.push_back({&fork, finding});
        continue;
      }
    }
    divergences.harmful.push_back({&fork, finding});
    reported.insert(fork.op);
    reported.insert(fork.collective);
  }
  return divergences;
}

} // namespace kernelc::prover
