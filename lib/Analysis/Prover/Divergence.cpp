// Every branch and loop around a collective must go the same way in all the threads that take part.

#include "Inquiry.h"

#include "kernelc/Support/TaggedDiagnostic.h"

using namespace mlir;

namespace kernelc::prover {

static void reportDivergence(Inquiry &inquiry, const Fork &fork, Inquiry::Finding finding) {
  const bool isBlock = simt::spansWarps(fork.collective);
  const bool isGrid = getGroup(fork.collective) == Level::Launch;
  const StringRef what = isBlock ? "barrier" : "warp collective",
                  group = isGrid                                                          ? "grid"
                          : simt::isBarrier(fork.collective, simt::CollectiveScope::tile) ? "tile"
                          : isBlock                                                       ? "block"
                          : fork.members->isTrue()                                        ? "warp"
                                                                                          : "mask";
  const bool isBranch = isa<scf::IfOp>(fork.op);
  std::optional<Witness> witness;
  if (finding.answer == Answer::Possible && !fork.condition->has(HasOpaque))
    witness = inquiry.solver.findWitness(finding.formula);

  InFlightDiagnostic error =
      emitUserError(fork.collective->getLoc(), witness ? Tag::Divergence : Tag::Unproved);
  if (witness && fork.op == fork.collective) {
    error << "the lanes disagree on this mask: that of "
          << inquiry.describeThread(*witness, false, false) << " names "
          << inquiry.describeThread(*witness, true, false) << ", which gives another";
    return;
  }
  if (witness) {
    const std::string first = inquiry.describeThread(*witness, false, isGrid),
                      second = inquiry.describeThread(*witness, true, isGrid);
    error << "not every thread of the " << group << " reaches this " << what << ": " << first
          << (isBranch ? " does, and " : " does so more often than ") << second
          << (isBranch ? " does not" : "");
    error.attachNote(fork.op->getLoc())
        << "they part here, given " << inquiry.describeLaunch(*witness, finding.formula);
  } else {
    error << "cannot prove that every thread of the " << group << " reaches this " << what;
    setReason(error, "threads may diverge");
    error.attachNote(fork.op->getLoc()) << "this may go different ways in different threads";
  }
  StringRef cure =
      isBranch
          ? "guard the accesses instead, and let every thread go on to the "
          : "give all threads the same number of iterations, and guard the accesses around the ";
  if (inquiry.launch.isCuda && !isBlock)
    cure = "take the mask from a __ballot_sync of the condition, or let every lane go on to the ";
  else if (inquiry.launch.isCuda && fork.condition->has(HasData))
    cure = "decide with __syncthreads_or, so that all threads agree whether to run the ";
  else if (fork.condition->has(HasData))
    cure = isBlock ? "decide with kc::sync_threads_or or kc::block_broadcast, so that all threads "
                     "agree whether to run the "
                   : "decide with a vote or a shuffle, so that all lanes agree whether to run the ";
  error.attachNote(UnknownLoc::get(fork.op->getContext())) << cure << what;
}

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

LogicalResult proveConvergence(Inquiry &inquiry) {
  Terms &terms = inquiry.terms;
  Launch &launch = inquiry.launch;
  DenseSet<Operation *> reported;
  for (const Fork &fork : inquiry.trace.forks) {
    const Level group = getGroup(fork.collective);
    const bool isTile = simt::isBarrier(fork.collective, simt::CollectiveScope::tile);
    const Term team = isTile ? launch.tile : group == Level::Warp ? launch.warp : nullptr;
    if (fork.condition->level <= (isTile ? Level::Block : group) || reported.contains(fork.op) ||
        reported.contains(fork.collective))
      continue;
    if (launch.isCuda &&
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
    const Inquiry::Finding finding = inquiry.settle(parts, [&] {
      const Term checks = terms.all(getConditions(fork.path.checks));
      return terms.all({checks, inSecond(checks)});
    });
    if (finding.answer == Answer::Impossible)
      continue;
    reportDivergence(inquiry, fork, finding);
    reported.insert(fork.op);
    reported.insert(fork.collective);
  }
  return success(reported.empty());
}

} // namespace kernelc::prover
