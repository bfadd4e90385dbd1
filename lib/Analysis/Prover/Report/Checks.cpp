// The error messages for checks that are sure to fail.

#include "Report/Report.h"
#include "Search/Placement.h"

#include "kernelc/Support/TaggedDiagnostic.h"

using namespace mlir;

namespace kernelc::prover {

InFlightDiagnostic reportOutside(Operation *op, ArrayRef<Term> report, Valuation &witness,
                                 StringRef when) {
  auto check = dyn_cast<simt::CheckOp>(op);
  InFlightDiagnostic error = emitUserError(op->getLoc(), Tag::Bounds);
  auto describe = [&](Term term) { return toString(witness.evaluate(term)); };
  if (!check)
    error << "this index computation overflows";
  else if (check.getFault() == simt::Fault::index)
    error << "index " << describe(report[0]) << " is outside " << check.getWhat()
          << ", whose extent is " << describe(report[1]);
  else if (check.getFault() == simt::Fault::pointer)
    error << "an access at byte " << describe(report[0]) << " is outside " << check.getWhat()
          << ", which has " << describe(report[1]) << " bytes";
  else
    error << check.getWhat();
  error << when;
  return error;
}

static LogicalResult reportAlwaysOutside(Inquiry &inquiry, const Proof &proof) {
  llvm::MapVector<Operation *, const Obligation *> failing;
  for (const Obligation &obligation : inquiry.trace.obligations)
    if (auto [entry, isNew] = failing.try_emplace(obligation.op, &obligation);
        !obligation.condition->isFalse())
      entry->second = nullptr;
  bool isClean = true;
  for (const auto &[op, obligation] : failing) {
    if (obligation && !obligation->report.empty() &&
        proof.placements.lookup(op) != Placement::Proved) {
      const Term context = getContext(inquiry.terms, obligation->path, obligation->condition);
      std::optional<Valuation> witness =
          context->has(HasOpaque) ? std::nullopt : inquiry.solver.findWitness(context);
      if (witness)
        reportOutside(op, obligation->report, *witness,
                      obligation->report[0]->isConstant() ? "" : ", and so is every index here");
      isClean &= !witness;
    }
  }
  return success(isClean);
}

static LogicalResult reportNoValidLaunch(Inquiry &inquiry, const Proof &proof) {
  // One block on large tensors nearly always passes.
  Valuation plain;
  auto choose = [](Term input) {
    return Number(input->is(Symbol::Role::Extent) || input->is(Symbol::Role::SharedBytes) ? 1 << 24
                                                                                          : 1);
  };
  for (const LaunchCondition &each : proof.launchConditions) {
    if (plain.evaluate(each.holds, choose) != 0 || !inquiry.solver.isImpossible(each.holds))
      continue;
    Valuation witness =
        inquiry.solver.findWitness(inquiry.terms.negate(each.holds)).value_or(Valuation());
    reportOutside(each.op, each.report, witness, ", in every launch");
    return failure();
  }
  return success();
}

LogicalResult reportFailingChecks(Inquiry &inquiry, const Proof &proof) {
  return failure(failed(reportAlwaysOutside(inquiry, proof)) ||
                 failed(reportNoValidLaunch(inquiry, proof)));
}

} // namespace kernelc::prover
