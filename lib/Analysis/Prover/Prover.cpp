#include "kernelc/Analysis/Prover/Prover.h"

#include "Bounds.h"
#include "Races.h"

#include "kernelc/Analysis/Prover/Cuda.h"

using namespace mlir;

namespace kernelc::prover {

/// Makes the launch's limits and the kernel's requirements known to the solver and to the terms.
static LogicalResult assumeContract(simt::KernelOp kernel, Terms &terms, Launch &launch,
                                    const OverflowPolicy &policy, Solver &solver) {
  const Term limits = terms.all(launch.limits);
  solver.addBackground(limits);
  solver.addBackground(launch.inOtherThread(limits, [](Term) { return false; }));
  const auto requirements = traceRequirements(kernel, terms, launch, policy);
  const SmallVector<Term> conditions = llvm::to_vector(llvm::make_second_range(requirements));

  Witness plain;
  if (plain.evaluate(terms.all(conditions), [](Term) { return Number(1024); }) == 0 &&
      solver.isImpossible(terms.all(conditions))) {
    size_t count = 1;
    while (count < conditions.size() &&
           !solver.isImpossible(terms.all(ArrayRef(conditions).take_front(count))))
      ++count;
    const Term last = conditions[count - 1];
    InFlightDiagnostic error =
        emitError(requirements[count - 1].first->getLoc())
        << "no launch of '" << kernel.getSourceName() << "' can meet this requirement"
        << (solver.isImpossible(last) ? "" : " and the earlier ones") << " [kc-contract]";
    for (const auto &[require, condition] : ArrayRef(requirements).take_front(count - 1))
      if (!solver.isImpossible(last) && solver.isImpossible(terms.all({condition, last})))
        error.attachNote(require->getLoc()) << "it contradicts this one";
    return error;
  }
  terms.assume(limits);
  for (const Term condition : conditions) {
    solver.addBackground(condition);
    terms.assume(condition);
  }
  return success();
}

static LogicalResult refuseUnknownOps(simt::KernelOp kernel) {
  Operation *unknown = findUnknownOp(kernel);
  if (!unknown)
    return success();
  return emitError(unknown->getLoc()) << "cannot prove '" << kernel.getSourceName()
                                      << "' free of races: the checker does not know what '"
                                      << unknown->getName() << "' does [kc-unproved]";
}

static LogicalResult reportRaces(Inquiry &inquiry, const Races &races) {
  for (const auto &[store, race] : races.sameValue)
    reportSameValue(inquiry, race);
  for (const Race &race : races.harmful)
    reportRace(inquiry, race);
  return success(races.harmful.empty());
}

/// Has the values traced that go into each buffer in which two stores meet. False if they all were.
static bool compareStores(const Races &races) {
  bool changed = false;
  for (const Race &race : races.harmful) {
    auto first = dyn_cast<simt::StoreOp>(*race.sides[0].access->op);
    if (!first || !isa<simt::StoreOp>(race.sides[1].access->op) || first->hasAttr(comparedAttrName))
      continue;
    for (Operation *user : first.getBuffer().getUsers())
      if (isa<simt::StoreOp>(user))
        user->setAttr(comparedAttrName, UnitAttr::get(user->getContext()));
    changed = true;
  }
  return changed;
}

LogicalResult proveCuda(simt::KernelOp kernel) {
  if (failed(refuseUnknownOps(kernel)))
    return failure();
  const OverflowPolicy policy(kernel);
  while (true) {
    Terms terms;
    Launch launch(terms, kernel);
    Solver solver(terms);
    if (failed(assumeContract(kernel, terms, launch, policy, solver)))
      return failure();
    Trace trace;
    traceKernel(kernel, terms, launch, policy, trace);
    Inquiry inquiry(kernel, terms, launch, solver, trace);
    if (failed(proveConvergence(inquiry)))
      return failure();
    const Races races = findRaces(inquiry);
    if (compareStores(races))
      continue;
    if (launch.hasWholeWarps)
      emitRemark(UnknownLoc::get(kernel.getContext()), "a block consists of whole warps");
    for (Operation *collective : trace.unknownMasks)
      emitRemark(collective->getLoc(), "each lane that the mask names takes part");
    return reportRaces(inquiry, races);
  }
}

FailureOr<Proof> prove(simt::KernelOp kernel) {
  if (failed(refuseUnknownOps(kernel)))
    return failure();
  Proof proof;
  Terms &terms = *proof.terms;
  Launch launch(terms, kernel);
  OverflowPolicy policy(kernel);
  Solver solver(terms);
  if (failed(assumeContract(kernel, terms, launch, policy, solver)))
    return failure();

  Trace trace;
  traceKernel(kernel, terms, launch, policy, trace);
  Inquiry inquiry(kernel, terms, launch, solver, trace);
  // Barrier intervals mean nothing unless all threads pass the same barriers.
  if (failed(proveConvergence(inquiry)) || failed(reportRaces(inquiry, findRaces(inquiry))))
    return failure();
  if (!inquiry.ruledOut.empty()) {
    for (Operation *site : inquiry.ruledOut)
      policy.ruleOut(site);
    trace = Trace();
    traceKernel(kernel, terms, launch, policy, trace);
  }
  if (failed(placeChecks(launch, solver, trace, proof)))
    return failure();

  proof.unsignedValues = policy.getUnsignedValues();
  proof.inRange.insert_range(llvm::make_first_range(trace.ranges));
  for (const auto &[op, fits] : trace.ranges)
    if (!fits || proof.placements.lookup(op) > Placement::Launch)
      proof.inRange.erase(op);
  return proof;
}

} // namespace kernelc::prover
