#include "Core/Divergence.h"

using namespace mlir;

namespace kernelc::prover {

static bool isIdle(Operation &op) {
  return !op.walk([](Operation *inner) {
              return isa<simt::AccessOpInterface>(inner) || simt::isCollective(inner)
                         ? WalkResult::interrupt()
                         : WalkResult::advance();
            }).wasInterrupted();
}

/// Whether the threads that `fork` keeps from its collective do nothing more. CUDA's votes and warp
/// barriers do not wait for those.
static bool leavesOthersToExit(const Fork &fork) {
  for (Region &region : fork.op->getRegions())
    if (isa<scf::IfOp>(fork.op) && !region.isAncestor(fork.collective->getParentRegion()) &&
        !llvm::all_of(region.getOps(), isIdle))
      return false;
  for (Operation *op = fork.op; !isa<simt::KernelOp>(op); op = op->getParentOp())
    if ((op != fork.op && !isa<scf::IfOp>(op)) ||
        !std::all_of(std::next(op->getIterator()), op->getBlock()->end(), isIdle))
      return false;
  return true;
}

std::vector<Divergence> findDivergences(Inquiry &inquiry) {
  std::vector<Divergence> divergences;
  Terms &terms = inquiry.terms;
  Launch &launch = inquiry.launch;
  DenseSet<Operation *> reported;
  for (const Fork &fork : inquiry.trace.forks) {
    if (terms.budget.isSpent())
      break;
    const Level group = getGroup(fork.collective);
    const bool isTile = simt::isBarrier(fork.collective, simt::CollectiveScope::tile);
    const Term team = isTile ? launch.tile : group == Level::Warp ? launch.warp : nullptr;
    if (fork.condition->level <= (isTile ? Level::Block : group) || reported.contains(fork.op) ||
        reported.contains(fork.collective))
      continue;
    if (inquiry.policy.excusesExitedLanes &&
        (simt::isBarrier(fork.collective, simt::CollectiveScope::warp) ||
         isa<simt::BallotOp>(fork.collective)) &&
        fork.op != fork.collective && leavesOthersToExit(fork))
      continue;
    auto inSecond = [&](Term term) {
      return launch.inOtherThread(term, [&](Term variable) {
        return !variable->is(Symbol::Role::ThreadId) &&
               (group != Level::Launch || !variable->is(Symbol::Role::BlockId));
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
    divergences.push_back({&fork, finding});
    reported.insert(fork.op);
    reported.insert(fork.collective);
  }
  return divergences;
}

} // namespace kernelc::prover
