// Every branch and loop around a collective must go the same way in all the threads that take part.

#include "Inquiry.h"

using namespace mlir;

namespace kernelc::prover {

static void reportDivergence(Inquiry &inquiry, const Fork &fork, Inquiry::Finding finding) {
  const bool isBlock = fork.collective->hasTrait<simt::BlockCollective>();
  const StringRef what = isBlock ? "barrier" : "warp collective",
                  group = isBlock ? "block" : "warp";
  const bool isBranch = isa<scf::IfOp>(fork.op);
  std::optional<Witness> witness;
  if (finding.answer == Answer::Possible && !fork.condition->has(HasOpaque))
    witness = inquiry.solver.findWitness(finding.formula);

  InFlightDiagnostic error = emitError(fork.collective->getLoc());
  if (witness) {
    const std::string first = inquiry.describeThread(*witness, false, false),
                      second = inquiry.describeThread(*witness, true, false);
    error << "not every thread of the " << group << " reaches this " << what << ": " << first
          << (isBranch ? " does, and " : " does so more often than ") << second
          << (isBranch ? " does not" : "") << " [kc-divergence]";
    error.attachNote(fork.op->getLoc())
        << "they part here, given " << inquiry.describeLaunch(*witness, finding.formula);
  } else {
    error << "cannot prove that every thread of the " << group << " reaches this " << what
          << " [kc-unproved]";
    error.attachNote(fork.op->getLoc()) << "this may go different ways in different threads";
  }
  StringRef cure =
      isBranch
          ? "guard the accesses instead, and let every thread go on to the "
          : "give all threads the same number of iterations, and guard the accesses around the ";
  if (fork.condition->has(HasData))
    cure = isBlock ? "decide with kc::sync_threads_or or kc::block_broadcast, so that all threads "
                     "agree whether to run the "
                   : "decide with a vote or a shuffle, so that all lanes agree whether to run the ";
  error.attachNote(UnknownLoc::get(fork.op->getContext())) << cure << what;
}

LogicalResult proveConvergence(Inquiry &inquiry) {
  Terms &terms = inquiry.terms;
  Launch &launch = inquiry.launch;
  auto inSecond = [&](Term term) {
    return launch.inOtherThread(
        term, [](Term variable) { return !variable->is(Symbol::Role::ThreadId); });
  };
  DenseSet<Operation *> reported;
  for (const Fork &fork : inquiry.trace.forks) {
    const bool isBlock = fork.collective->hasTrait<simt::BlockCollective>();
    if ((!isBlock && fork.condition->level <= Level::Warp) || reported.contains(fork.op) ||
        reported.contains(fork.collective))
      continue;
    const Term parts =
        terms.all({terms.all(getPremises(fork.inside, fork.condition)), fork.condition,
                   inSecond(terms.all(getPremises(fork.path, fork.condition))),
                   inSecond(terms.negate(fork.condition)),
                   isBlock ? terms.truth(true) : terms.eq(launch.warp, inSecond(launch.warp))});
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
