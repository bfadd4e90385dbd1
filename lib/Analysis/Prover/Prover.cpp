#include "kernelc/Analysis/Prover/Prover.h"

#include "Bounds.h"
#include "Inquiry.h"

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

FailureOr<Proof> prove(simt::KernelOp kernel) {
  if (Operation *unknown = findUnknownOp(kernel))
    return emitError(unknown->getLoc()) << "cannot prove '" << kernel.getSourceName()
                                        << "' free of races: the checker does not know what '"
                                        << unknown->getName() << "' does [kc-unproved]";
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
  if (failed(proveConvergence(inquiry)) || failed(proveRaceFreedom(inquiry)))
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
