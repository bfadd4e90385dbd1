// Invariant: while a counter only grows and does not overflow, the ranges that its additions have
// stepped over are disjoint. An obligation on each addition discharges both conditions.

#include "Facts/Draws.h"
#include "Facts/FactStore.h"

using namespace mlir;

namespace kernelc::prover {
namespace {

/// All that is done atomically to the element that one addition uses.
struct Counter {
  bool onlyGrows = true, isChecked = true;
  SmallVector<const Access *> additions;
  SmallVector<Number> resets;
};

class TicketAxiom final : public Axiom {
public:
  TicketAxiom(Terms &terms, const Launch &launch, const Trace &trace)
      : terms(terms), launch(launch), trace(trace) {}

  bool concerns(Term term) const override { return term->is(Symbol::Role::Ticket); }
  std::optional<Instance> relate(Term a, Term b) const override;

private:
  Terms &terms;
  const Launch &launch;
  const Trace &trace;
};

} // namespace

static Counter describeCounter(const Trace &trace, const Access &drawn) {
  Counter counter;
  const std::optional<SmallVector<const Access *>> writes = findRivalWrites(trace, drawn);
  counter.onlyGrows = writes.has_value();
  for (const Access *access : writes.value_or(SmallVector<const Access *>())) {
    const bool overwrites =
        !isa<simt::StoreOp, simt::AtomicCasOp>(access->op) && getStoredValue(access->op);
    if (isAtomicAddition(access->op) && access->operandIsNatural &&
        access->isSigned == drawn.isSigned)
      counter.additions.push_back(access);
    else if (overwrites && access->operand && access->operand->isConstant() &&
             access->operandIsNatural)
      counter.resets.push_back(access->operand->constant);
    else
      counter.onlyGrows = false;
  }
  counter.isChecked = llvm::all_of(counter.additions, std::mem_fn(&Access::isChecked));
  return counter;
}

/// How often a launch can run `access`, which is in no loop.
static Term countRuns(Terms &terms, const Launch &launch, const Access &access) {
  Term runs = terms.mul(launch.gridSize[0], terms.mul(launch.gridSize[1], launch.gridSize[2]));
  const Term guards = terms.all(getConditions(access.path.guards));
  for (auto [id, size] : llvm::zip(launch.thread, launch.blockSize)) {
    auto pins = [&](Term guard) {
      return guard == terms.le(id, terms.number(0)) ||
             (guard->kind == Kind::IsZero &&
              terms.sub(id, guard->operands[0])->level <= Level::Block);
    };
    if (llvm::none_of(getConjuncts(guards), pins))
      runs = terms.mul(runs, size);
  }
  return runs;
}

std::optional<Axiom::Instance> TicketAxiom::relate(Term a, Term b) const {
  terms.budget.spend(static_cast<int64_t>(trace.accesses.size()) / 8);
  const Term areTwo = areRivals(terms, trace, a, b);
  if (!areTwo)
    return std::nullopt;
  const Access &access = trace.accesses[trace.draws.lookup(a->symbol).access];
  const Counter counter = describeCounter(trace, access);
  if (!counter.onlyGrows)
    return std::nullopt;
  const Term zero = terms.number(0);
  const ArrayRef<Term> left = a->operands, right = b->operands;
  SmallVector<Term> cases{terms.le(terms.add(a, left[1]), b), terms.le(terms.add(b, right[1]), a)};
  if (!counter.resets.empty()) {
    // To come up twice, a ticket must be counted up to again after a reset, which takes additions.
    if (counter.additions.size() != 1 || !access.counters.empty() ||
        access.operand != terms.number(1))
      return std::nullopt;
    for (const Number &reset : counter.resets) {
      const Term climb = terms.sub(a, terms.number(reset));
      cases.push_back(terms.all({terms.le(zero, climb),
                                 terms.le(terms.add(climb, 2), countRuns(terms, launch, access))}));
    }
  }
  const Fact fact{counter.resets.empty() ? Fact::Kind::DistinctTickets
                                         : Fact::Kind::DistinctTicketsDespiteResets,
                  access.op};
  return Instance{terms.implies(areTwo, terms.any(cases)), fact, counter.isChecked};
}

std::unique_ptr<Axiom> createTicketAxiom(Terms &terms, const Launch &launch, const Trace &trace) {
  return std::make_unique<TicketAxiom>(terms, launch, trace);
}

} // namespace kernelc::prover
