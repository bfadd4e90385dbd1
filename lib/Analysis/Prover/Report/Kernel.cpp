// Messages about a kernel as a whole.

#include "Report/Report.h"

#include "kernelc/Support/TaggedDiagnostic.h"

using namespace mlir;

namespace kernelc::prover {

StringRef Assumption::describe() const {
  switch (kind) {
  case Kind::WholeWarps:
    return "a block consists of whole warps";
  case Kind::NamedLanesTakePart:
    return "each lane that the mask names takes part";
  case Kind::CounterStartsAtZero:
    return "this counter is 0 when the kernel starts";
  case Kind::LastBlockNeedsNoFence:
    return "this comes after the other blocks' accesses, though no fence follows the counter";
  case Kind::AbsentLanesGoUnused:
    return "what this shuffles from a lane that does not take part goes unused";
  case Kind::StridesKeepRowsApart:
    return "the strides in this index keep its rows apart";
  case Kind::LanesRoundAlike:
    return "all lanes round this reduction alike";
  }
  llvm_unreachable("unknown kind of assumption");
}

StringRef Fact::describe() const {
  switch (kind) {
  case Kind::DistinctTickets:
    return "each addition gets a range of its own (by its overflow check)";
  case Kind::DistinctTicketsDespiteResets:
    return "each addition gets a number of its own (by its overflow check, and a late reset)";
  case Kind::RisingSums:
    return "these ranks rise from thread to thread (by the values' range, or an overflow check)";
  case Kind::OneWinner:
    return "only one update of a cell finds the value that it replaces (by all the writes to it)";
  case Kind::RisingOffsets:
    return "these offsets never fall (by the host's check)";
  case Kind::DistinctIndices:
    return "these indices all differ (by the host's check)";
  }
  llvm_unreachable("unknown kind of fact");
}

void reportUnknownOp(simt::KernelOp kernel, Operation *unknown) {
  InFlightDiagnostic error = emitUserError(unknown->getLoc(), Tag::Unproved)
                             << "cannot prove '" << kernel.getSourceName()
                             << "' free of races: the checker does not know what '"
                             << unknown->getName() << "' does";
  if (unknown->getNumResults() == 1 && unknown->getResult(0).getType().isInteger())
    error << " for " << unknown->getResult(0).getType().getIntOrFloatBitWidth() << " bits";
}

void reportSpentBudget(simt::KernelOp kernel) {
  InFlightDiagnostic error = emitUserError(kernel.getLoc(), Tag::Unproved)
                             << "cannot prove '" << kernel.getSourceName()
                             << "' free of races within the checker's budget of work";
  setReason(error, "the checker's budget of work ran out");
  error.attachNote(UnknownLoc::get(kernel.getContext()))
      << "bounds on its sizes, fewer unrolled accesses or smaller kernels would help";
}

void reportContradiction(Inquiry &inquiry, ArrayRef<LaunchCondition> requirements) {
  Terms &terms = inquiry.terms;
  Solver &solver = inquiry.solver;
  size_t culprit = 0;
  for (Term all = terms.truth(true); culprit + 1 < requirements.size(); ++culprit)
    if (all = terms.all({all, requirements[culprit].holds}); solver.isImpossible(all))
      break;
  const Term last = requirements[culprit].holds;
  const bool failsAlone = solver.isImpossible(last);
  InFlightDiagnostic error = emitUserError(requirements[culprit].op->getLoc(), Tag::Contract)
                             << "no launch of '" << inquiry.kernel.getSourceName()
                             << "' can meet this requirement"
                             << (failsAlone ? "" : " and the earlier ones");
  for (const LaunchCondition &earlier : requirements.take_front(culprit))
    if (!failsAlone && solver.isImpossible(terms.all({earlier.holds, last})))
      error.attachNote(earlier.op->getLoc()) << "it contradicts this one";
}

} // namespace kernelc::prover
