// The error message for a collective that not all threads reach.

#include "Report/Report.h"
#include "Witness/Witness.h"

#include "kernelc/Support/TaggedDiagnostic.h"

using namespace mlir;

namespace kernelc::prover {

void reportDivergence(Inquiry &inquiry, const Divergence &divergence) {
  const Fork &fork = *divergence.fork;
  const bool isBlock = simt::spansWarps(fork.collective);
  const bool isGrid = getGroup(fork.collective) == Level::Launch;
  const StringRef what = isBlock ? "barrier" : "warp collective",
                  group = isGrid                                                          ? "grid"
                          : simt::isBarrier(fork.collective, simt::CollectiveScope::tile) ? "tile"
                          : isBlock                                                       ? "block"
                          : fork.members->isTrue()                                        ? "warp"
                                                                                          : "mask";
  const bool isBranch = isa<scf::IfOp>(fork.op);
  std::optional<Valuation> witness = findWitness(inquiry, divergence);

  InFlightDiagnostic error =
      emitUserError(fork.collective->getLoc(), witness ? Tag::Divergence : Tag::Unproved);
  if (witness && fork.op == fork.collective) {
    error << "the lanes disagree on this mask: that of "
          << describeThread(inquiry.launch, *witness, false, false) << " names "
          << describeThread(inquiry.launch, *witness, true, false) << ", which gives another";
    return;
  }
  if (witness) {
    const std::string first = describeThread(inquiry.launch, *witness, false, isGrid),
                      second = describeThread(inquiry.launch, *witness, true, isGrid);
    error << "not every thread of the " << group << " reaches this " << what << ": " << first
          << (isBranch ? " does, and " : " does so more often than ") << second
          << (isBranch ? " does not" : "");
    error.attachNote(fork.op->getLoc())
        << "they part here, given "
        << describeLaunch(inquiry.launch, *witness, divergence.finding.formula);
  } else {
    error << "cannot prove that every thread of the " << group << " reaches this " << what;
    setReason(error, "threads may diverge");
    error.attachNote(fork.op->getLoc()) << "this may go different ways in different threads";
  }
  StringRef cure =
      isBranch
          ? "guard the accesses instead, and let every thread go on to the "
          : "give all threads the same number of iterations, and guard the accesses around the ";
  const Vocabulary &words = inquiry.policy.words;
  if (!isBlock && !words.maskCure.empty())
    cure = words.maskCure;
  else if (fork.condition->has(HasData))
    cure = isBlock ? words.blockVoteCure : words.warpVoteCure;
  error.attachNote(UnknownLoc::get(fork.op->getContext())) << cure << what;
}

} // namespace kernelc::prover
