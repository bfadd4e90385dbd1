#include "Bounds.h"

#include "Evolution.h"
#include "Extremes.h"
#include "kernelc/Support/TaggedDiagnostic.h"

using namespace mlir;

namespace kernelc::prover {
namespace {

class Placer {
public:
  Placer(const Launch &launch, Solver &solver, Proof &proof)
      : terms(*proof.terms), launch(launch), solver(solver), proof(proof) {}

  LogicalResult run(const Trace &trace);

private:
  /// One inequality of an obligation, which the launch will check.
  struct Moved {
    const Obligation *obligation;
    Term condition;
    std::vector<Failure> failures;
  };

  Term getContext(const Obligation &obligation, Term condition);
  bool hasFreeExtent(const Obligation &obligation, Term condition);
  Placement place(const Obligation &obligation, Term condition);
  void collectConditions();
  LogicalResult reportAlwaysOutside(const Trace &trace);
  LogicalResult reportNoValidLaunch();

  Terms &terms;
  const Launch &launch;
  Solver &solver;
  Proof &proof;
  std::vector<Moved> moved;
};

} // namespace

/// Whether `check` keeps a pointer to an element from reaching the next one, where that element is
/// just the value accessed. The prover tells threads apart by their indices, so it must not fail.
static bool guardsScalarElement(Operation *op) {
  auto check = dyn_cast<simt::CheckOp>(op);
  if (!check || check.getFault() != simt::Fault::pointer)
    return false;
  Operation *next = check;
  while (next && !isa<simt::AccessOpInterface>(next))
    next = next->getNextNode();
  auto access = dyn_cast_or_null<simt::AccessOpInterface>(next);
  return access && access.getOffset() == check.getReport()[0] &&
         access.getBuffer().getType().getRank() > 0 &&
         simt::getStoredBytes(access.getAccessedType()) >=
             access.getBuffer().getType().getElementBytes();
}

/// What is known at an obligation, without the earlier checks that speak of other things.
Term Placer::getContext(const Obligation &obligation, Term condition) {
  SmallVector<Term> premises = getPremises(obligation.path, condition);
  DenseSet<const Symbol *> symbols{nullptr};
  auto collect = [&](Term term) { symbols.insert(term->symbol); };
  forEachSubterm(premises, collect);
  forEachSubterm(condition, collect);
  constexpr size_t maxEarlierChecks = 24;
  for (const Term earlier : getConditions(obligation.path.checks, maxEarlierChecks)) {
    bool isRelated = true;
    forEachSubterm(earlier, [&](Term term) { isRelated &= symbols.contains(term->symbol); });
    if (isRelated)
      premises.push_back(earlier);
  }
  return terms.all(premises);
}

static Term getLeftSide(Terms &terms, Term condition) {
  return condition->kind == Kind::AtMostZero
             ? terms.filter(condition->operands[0], [](Term) { return true; })
             : condition;
}

/// Whether `condition` compares with an extent of which nothing is known, so that no proof exists.
bool Placer::hasFreeExtent(const Obligation &obligation, Term condition) {
  SmallVector<Term> known = getConditions(obligation.path.guards);
  known.push_back(solver.getBackground());
  return !obligation.report.empty() && obligation.report[1]->is(Symbol::Role::Extent) &&
         occursIn(obligation.report[1], condition) &&
         !occursIn(obligation.report[1], obligation.report[0]) &&
         !occursIn(obligation.report[1], terms.all(known));
}

Placement Placer::place(const Obligation &obligation, Term condition) {
  auto isProved = [&] {
    return solver.isImpossible(
        terms.all({getContext(obligation, condition), terms.negate(condition)}));
  };
  // A failed assertion is the user's own business, and stays where it was written.
  auto check = dyn_cast<simt::CheckOp>(obligation.op);
  bool mayMove = !check || (check.getFault() != simt::Fault::trap && !guardsScalarElement(check));
  for (const Step *guard = obligation.path.guards; guard; guard = guard->previous)
    mayMove &= guard->isExact;
  std::optional<std::vector<Failure>> failures;
  if (mayMove) {
    const Budget::Share share(terms.budget, Budget::unitsPerSecond / 4);
    failures = findFailures(terms, launch, getConditions(obligation.path.guards), condition,
                            obligation.report);
  }
  if (!failures)
    return isProved() ? Placement::Proved : Placement::Kernel;

  // A launch condition that cannot fail costs next to nothing, so no long search is worth it.
  const bool isWorthProof = check ? !hasFreeExtent(obligation, condition)
                                  : !condition->has(HasProduct) && obligation.path.guards;
  if (failures->empty() || (isWorthProof && isProved()))
    return Placement::Proved;
  moved.push_back({&obligation, condition, std::move(*failures)});
  return Placement::Launch;
}

void Placer::collectConditions() {
  llvm::erase_if(moved, [&](const Moved &each) {
    return proof.placements[each.obligation->op] != Placement::Launch;
  });
  // Of `i < n` and `i + 1 < n` under the same guards, the second is enough.
  DenseMap<std::pair<const Step *, Term>, const Moved *> strictest;
  auto getShape = [&](const Moved &each) {
    return std::pair(each.obligation->path.guards, getLeftSide(terms, each.condition));
  };
  for (const Moved &each : moved) {
    const Moved *&known = strictest[getShape(each)];
    if (!known || (each.condition->kind == Kind::AtMostZero &&
                   each.condition->operands[0]->constant > known->condition->operands[0]->constant))
      known = &each;
  }
  DenseSet<Term> seen;
  for (const Moved &each : moved)
    if (strictest[getShape(each)] == &each)
      for (const Failure &failure : each.failures)
        if (seen.insert(failure.when).second)
          proof.launchConditions.push_back(
              {each.obligation->op, terms.negate(failure.when), failure.report});
}

static void reportOutside(Operation *op, ArrayRef<Term> report, Witness &witness, StringRef when) {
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
}

LogicalResult Placer::reportAlwaysOutside(const Trace &trace) {
  llvm::MapVector<Operation *, const Obligation *> failing;
  for (const Obligation &obligation : trace.obligations)
    if (auto [entry, isNew] = failing.try_emplace(obligation.op, &obligation);
        !obligation.condition->isFalse())
      entry->second = nullptr;
  bool isClean = true;
  for (const auto &[op, obligation] : failing) {
    if (guardsScalarElement(op) && proof.placements[op] != Placement::Proved) {
      InFlightDiagnostic error = emitUserError(op->getLoc(), Tag::Unproved)
                                 << "cannot prove that this pointer stays inside the one element "
                                    "that it was taken from";
      error.attachNote(UnknownLoc::get(op->getContext()))
          << "it points to " << cast<simt::CheckOp>(op).getWhat()
          << "; reach other elements by indexing the slice or array itself";
      isClean = false;
    } else if (obligation && !obligation->report.empty() &&
               proof.placements[op] != Placement::Proved) {
      const Term context = getContext(*obligation, obligation->condition);
      std::optional<Witness> witness =
          context->has(HasOpaque) ? std::nullopt : solver.findWitness(context);
      if (witness)
        reportOutside(op, obligation->report, *witness,
                      obligation->report[0]->isConstant() ? "" : ", and so is every index here");
      isClean &= !witness;
    }
  }
  return success(isClean);
}

LogicalResult Placer::reportNoValidLaunch() {
  // One block on large tensors nearly always passes.
  Witness plain;
  auto choose = [](Term input) {
    return Number(input->is(Symbol::Role::Extent) || input->is(Symbol::Role::SharedBytes) ? 1 << 24
                                                                                          : 1);
  };
  for (const LaunchCondition &each : proof.launchConditions) {
    if (plain.evaluate(each.holds, choose) != 0 || !solver.isImpossible(each.holds))
      continue;
    Witness witness = solver.findWitness(terms.negate(each.holds)).value_or(Witness());
    reportOutside(each.op, each.report, witness, ", in every launch");
    return failure();
  }
  return success();
}

LogicalResult Placer::run(const Trace &trace) {
  DenseSet<Operation *> hasGaps;
  for (const Obligation &obligation : trace.obligations) {
    Placement placement = proof.placements.lookup(obligation.op);
    for (const Term conjunct : getConjuncts(obligation.condition))
      if (placement != Placement::Kernel)
        placement = std::max(placement, place(obligation, conjunct));
    proof.placements[obligation.op] = placement;
    if (!obligation.counter || !isConvex(terms, obligation.condition, obligation.counter))
      hasGaps.insert(obligation.op);
  }
  for (auto &[op, placement] : proof.placements)
    if (placement == Placement::Kernel && !hasGaps.contains(op))
      placement = Placement::LoopEnds;
  collectConditions();
  return failure(failed(reportAlwaysOutside(trace)) || failed(reportNoValidLaunch()));
}

LogicalResult placeChecks(const Launch &launch, Solver &solver, const Trace &trace, Proof &proof) {
  return Placer(launch, solver, proof).run(trace);
}

} // namespace kernelc::prover
