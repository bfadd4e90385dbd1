// The error message for a collective that not all threads reach.

#include "Report/Report.h"
#include "Witness/LostValues.h"
#include "Witness/Witness.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Support/TaggedDiagnostic.h"

using namespace mlir;

namespace kernelc::prover {

static void reportDivergence(Inquiry &inquiry, const Divergence &divergence) {
  const Fork &fork = *divergence.fork;
  const bool isBlock = simt::spansWarps(fork.collective);
  const bool isGrid = getWidestGroup(fork.collective) == Level::Launch;
  const StringRef what = isBlock ? "barrier" : "warp collective",
                  group = isBlock
                              ? simt::stringifyCollectiveScope(
                                    cast<simt::CollectiveOpInterface>(fork.collective).getScope())
                          : simt::hasMark<simt::LanesMark>(fork.collective) ? "group"
                          : fork.members->isTrue()                          ? "warp"
                                                                            : "mask";
  const bool isBranch = isa<scf::IfOp>(fork.op);
  std::optional<Valuation> witness = findWitness(inquiry, divergence);
  const SmallVector<Term> doubtful =
      witness ? findDoubtfulValues(inquiry, divergence.finding.formula,
                                   inquiry.terms.all(getConditions(fork.inside.guards)), {})
              : SmallVector<Term>();
  if (!doubtful.empty())
    witness.reset();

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
    if (!doubtful.empty())
      error.attachNote(UnknownLoc::get(fork.op->getContext())) << describeDoubt(doubtful);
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

static void reportStray(Inquiry &inquiry, const Stray &stray) {
  const Term formula = stray.finding.formula;
  std::optional<Valuation> witness;
  if (stray.finding.answer == Answer::Possible && !formula->has(HasOpaque))
    witness = inquiry.solver.findWitness(formula);
  InFlightDiagnostic error =
      emitUserError(stray.collective->op->getLoc(), witness ? Tag::Divergence : Tag::Unproved);
  if (witness) {
    error << describeThread(inquiry.launch, *witness, false, false)
          << " runs this with a mask that leaves its own lane out";
    return;
  }
  error << "cannot prove that each lane that runs this is in its mask";
  setReason(error, "a lane may be outside its own mask");
}

void reportDivergences(Inquiry &inquiry, const Divergences &divergences) {
  for (const Stray &stray : divergences.strays)
    reportStray(inquiry, stray);
  for (const Divergence &divergence : divergences.harmful)
    reportDivergence(inquiry, divergence);
  const auto exit = llvm::find_if(divergences.exits, [](const Divergence &each) {
    return simt::spansWarps(each.fork->collective) && each.finding.answer == Answer::Possible;
  });
  if (exit == divergences.exits.end())
    return;
  InFlightDiagnostic warning = emitUserWarning(exit->fork->collective->getLoc(), Tag::Divergence);
  warning << "some threads exit without reaching this barrier, which is right only from sm_70 on";
  warning.attachNote(exit->fork->op->getLoc()) << "they part here";
}

} // namespace kernelc::prover
