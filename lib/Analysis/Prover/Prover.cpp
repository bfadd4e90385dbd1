#include "kernelc/Analysis/Prover/Prover.h"

#include "Bounds.h"
#include "Races.h"

#include "kernelc/Analysis/Prover/Cuda.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Support/TaggedDiagnostic.h"

using namespace mlir;

namespace kernelc::prover {

namespace {
/// One run of a kernel on symbols, from its contract to its races.
struct Attempt {
  Attempt(simt::KernelOp kernel, Terms &terms, const OverflowPolicy &policy)
      : kernel(kernel), terms(terms), policy(policy), launch(terms, kernel),
        solver(terms, launch.isCuda ? Procedure::Simplex : Procedure::LinearReal),
        inquiry(kernel, terms, launch, solver, trace) {}

  /// Fails after reporting a contract that cannot be met, or divergence.
  FailureOr<Races> run();
  LogicalResult assumeContract();
  void assumeHostsConditions(ArrayRef<Term> conditions);

  simt::KernelOp kernel;
  Terms &terms;
  const OverflowPolicy &policy;
  Launch launch;
  Solver solver;
  Trace trace;
  Inquiry inquiry;
  std::vector<LaunchCondition> trusted;
};
} // namespace

static constexpr int64_t kernelBudget = 8 * Budget::unitsPerSecond;

bool isComputableAtLaunch(Term term) {
  bool holds = true;
  forEachSubterm(term, [&](Term inner) {
    holds &= !inner->symbol || inner->isInput() || inner->symbol->definition;
  });
  return holds;
}

/// What was found before the budget ran out is not the whole story.
static LogicalResult refuseIfSpent(simt::KernelOp kernel, const Budget &budget) {
  if (!budget.isSpent())
    return success();
  InFlightDiagnostic error = emitUserError(kernel.getLoc(), Tag::Unproved)
                             << "cannot prove '" << kernel.getSourceName()
                             << "' free of races within the checker's budget of work";
  setReason(error, "the checker's budget of work ran out");
  error.attachNote(UnknownLoc::get(kernel.getContext()))
      << "bounds on its sizes, fewer unrolled accesses or smaller kernels would help";
  return error;
}

/// Makes the launch's limits and the kernel's requirements known to the solver and to the terms.
LogicalResult Attempt::assumeContract() {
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
    InFlightDiagnostic error = emitUserError(requirements[count - 1].first->getLoc(), Tag::Contract)
                               << "no launch of '" << kernel.getSourceName()
                               << "' can meet this requirement"
                               << (solver.isImpossible(last) ? "" : " and the earlier ones");
    for (const auto &[require, condition] : ArrayRef(requirements).take_front(count - 1))
      if (!solver.isImpossible(last) && solver.isImpossible(terms.all({condition, last})))
        error.attachNote(require->getLoc()) << "it contradicts this one";
    return error;
  }
  terms.assume(limits);
  if (launch.isCuda) {
    assumeHostsConditions(conditions);
    return success();
  }
  // The host and a GPU may round a float differently, so a requirement on one gives no fact.
  for (const auto &[require, whole] : requirements) {
    const Term condition =
        terms.all(llvm::filter_to_vector(getConjuncts(whole), isComputableAtLaunch));
    if (!condition->isTrue())
      trusted.push_back({require, condition, {}});
    solver.addBackground(condition);
    terms.assume(condition);
  }
  // A required size bounds the ids.
  terms.assume(limits);
  return success();
}

/// The host's code says one thing in many ways. Each condition is restated in the light of simpler
/// ones, and equal inputs get one name, so that their products are seen to be the same.
void Attempt::assumeHostsConditions(ArrayRef<Term> conditions) {
  const Term whole = terms.all(conditions);
  SmallVector<Term> sorted(getConjuncts(whole));
  llvm::sort(sorted,
             [](Term a, Term b) { return std::tie(a->depth, a->id) < std::tie(b->depth, b->id); });
  for (Term condition : sorted) {
    condition = terms.substitute(condition, launch.synonyms);
    solver.addBackground(condition);
    terms.assume(condition);
    const Term gap = condition->kind == Kind::IsZero ? condition->operands[0] : nullptr;
    if (!gap || gap->kind != Kind::Sum || gap->operands.size() != 2 ||
        !llvm::all_of(gap->operands, std::mem_fn(&Node::isInput)) ||
        gap != terms.sub(gap->operands[0], gap->operands[1]))
      continue;
    const Term kept = gap->operands[0], dropped = gap->operands[1];
    terms.assume(kept, terms.getRange(dropped));
    for (auto &[input, synonym] : launch.synonyms)
      synonym = synonym == dropped ? kept : synonym;
    launch.synonyms[dropped] = kept;
  }
}

FailureOr<Races> Attempt::run() {
  if (failed(assumeContract()))
    return failure();
  traceKernel(kernel, terms, launch, policy, trace);
  // Barrier intervals mean nothing unless all threads pass the same barriers.
  if (failed(refuseIfSpent(kernel, terms.budget)) || failed(proveConvergence(inquiry)))
    return failure();
  Races races = findRaces(inquiry);
  if (failed(refuseIfSpent(kernel, terms.budget)))
    return failure();
  return races;
}

static LogicalResult refuseUnknownOps(simt::KernelOp kernel) {
  Operation *unknown = findUnknownOp(kernel);
  if (!unknown)
    return success();
  return emitUserError(unknown->getLoc(), Tag::Unproved)
         << "cannot prove '" << kernel.getSourceName()
         << "' free of races: the checker does not know what '" << unknown->getName() << "' does";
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
    if (!first || !isa<simt::StoreOp>(race.sides[1].access->op) ||
        simt::hasMark<simt::ComparedMark>(first))
      continue;
    for (Operation *user : first.getBuffer().getUsers())
      if (isa<simt::StoreOp>(user))
        simt::setMark<simt::ComparedMark>(user);
    changed = true;
  }
  return changed;
}

LogicalResult proveCuda(simt::KernelOp kernel) {
  if (failed(refuseUnknownOps(kernel)))
    return failure();
  const OverflowPolicy policy(kernel);
  // Tracing stored values is dear and changes the whole trace, so it waits until two stores meet.
  while (true) {
    Terms terms{Budget(4 * kernelBudget)};
    Attempt attempt(kernel, terms, policy);
    const FailureOr<Races> races = attempt.run();
    if (failed(races))
      return failure();
    if (compareStores(*races))
      continue;
    if (attempt.launch.hasWholeWarps)
      emitRemark(UnknownLoc::get(kernel.getContext()), "a block consists of whole warps");
    for (Operation *collective : attempt.trace.unknownMasks)
      emitRemark(collective->getLoc(), "each lane that the mask names takes part");
    for (Operation *draw : races->usedDraws)
      emitRemark(draw->getLoc(), "this counter is 0 when the kernel starts");
    return reportRaces(attempt.inquiry, *races);
  }
}

FailureOr<Proof> prove(simt::KernelOp kernel) {
  if (failed(refuseUnknownOps(kernel)))
    return failure();
  Proof proof;
  proof.terms = std::make_unique<Terms>(Budget(kernelBudget));
  OverflowPolicy policy(kernel);
  Attempt attempt(kernel, *proof.terms, policy);
  const FailureOr<Races> races = attempt.run();
  if (failed(races) || failed(reportRaces(attempt.inquiry, *races)))
    return failure();
  Trace &trace = attempt.trace;
  if (!attempt.inquiry.ruledOut.empty()) {
    for (Operation *site : attempt.inquiry.ruledOut)
      policy.ruleOut(site);
    trace = Trace();
    traceKernel(kernel, attempt.terms, attempt.launch, policy, trace);
    if (failed(refuseIfSpent(kernel, attempt.terms.budget)))
      return failure();
  }
  proof.requirements = std::move(attempt.trusted);
  proof.bindings = trace.bindings;
  if (failed(placeChecks(attempt.launch, attempt.solver, trace, proof)))
    return failure();

  proof.unsignedValues = policy.getUnsignedValues();
  proof.inRange.insert_range(llvm::make_first_range(trace.ranges));
  for (const auto &[op, fits] : trace.ranges)
    if (!fits || proof.placements.lookup(op) > Placement::Launch)
      proof.inRange.erase(op);
  return proof;
}

} // namespace kernelc::prover
