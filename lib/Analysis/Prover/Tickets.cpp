// A counter that only grows gives each `fetch_add` a range of its own.

#include "Inquiry.h"

using namespace mlir;

namespace kernelc::prover {
namespace {

/// All that is done atomically to the element that one addition uses.
struct Counter {
  bool onlyGrows = true;
  SmallVector<const Access *> additions;
  SmallVector<Number> resets;
};

} // namespace

static Counter describeCounter(const Trace &trace, const Access &drawn) {
  Counter counter;
  simt::AccessOpInterface own = drawn.op;
  for (const Access &access : trace.accesses) {
    simt::AccessOpInterface op = access.op;
    auto differs = [](auto pair) {
      auto [a, b] = pair;
      return a != b && a->isConstant() && b->isConstant();
    };
    if (op.getBuffer() != own.getBuffer())
      continue;
    counter.onlyGrows &= !simt::isUnsafe(op);
    if (isa<simt::LoadOp, simt::StoreOp, simt::AtomicLoadOp>(op) ||
        llvm::any_of(llvm::zip(llvm::drop_end(access.address), drawn.address), differs))
      continue;
    auto update = dyn_cast<simt::AtomicUpdateOp>(*op);
    const bool overwrites =
        isa<simt::AtomicStoreOp>(op) || (update && update.getKind() == LLVM::AtomicBinOp::xchg);
    if (op.getAccessedType() != own.getAccessedType())
      counter.onlyGrows = false;
    else if (isAtomicAddition(op) && access.operandIsNatural && access.isSigned == drawn.isSigned)
      counter.additions.push_back(&access);
    else if (overwrites && access.operand && access.operand->isConstant() &&
             access.operandIsNatural)
      counter.resets.push_back(access.operand->constant);
    else
      counter.onlyGrows = false;
  }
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

static Term relateTickets(Terms &terms, const Launch &launch, const Trace &trace, Term a, Term b) {
  const Ticket first = trace.tickets.lookup(a->symbol), second = trace.tickets.lookup(b->symbol);
  const Access &access = trace.accesses[first.access];
  auto getBuffer = [&](Ticket ticket) {
    return simt::AccessOpInterface(trace.accesses[ticket.access].op).getBuffer();
  };
  if (getBuffer(first) != getBuffer(second) || first.epoch != second.epoch ||
      first.cellSize != second.cellSize)
    return terms.truth(true);
  const Counter counter = describeCounter(trace, access);
  if (!counter.onlyGrows)
    return terms.truth(true);

  const Term zero = terms.number(0);
  const ArrayRef<Term> left = a->operands, right = b->operands;
  const unsigned placeStart = 2 + first.cellSize;
  const Term areTwo = terms.all(
      {terms.lt(zero, left[0]), terms.lt(zero, right[0]),
       terms.eq(left.slice(2, first.cellSize), right.slice(2, first.cellSize)),
       a->symbol == b->symbol
           ? terms.negate(terms.eq(left.drop_front(placeStart), right.drop_front(placeStart)))
           : terms.truth(true)});
  SmallVector<Term> cases{terms.le(terms.add(a, left[1]), b), terms.le(terms.add(b, right[1]), a)};
  if (!counter.resets.empty()) {
    // To come up twice, a ticket must be counted up to again after a reset, which takes additions.
    if (counter.additions.size() != 1 || !access.counters.empty() ||
        access.operand != terms.number(1))
      return terms.truth(true);
    for (const Number &reset : counter.resets) {
      const Term climb = terms.sub(a, terms.number(reset));
      cases.push_back(terms.all({terms.le(zero, climb),
                                 terms.le(terms.add(climb, 2), countRuns(terms, launch, access))}));
    }
  }
  return terms.implies(areTwo, terms.any(cases));
}

Term addTicketFacts(Terms &terms, const Launch &launch, const Trace &trace, Term formula) {
  constexpr size_t maxTickets = 12;
  SmallVector<Term> tickets, facts{formula};
  forEachSubterm(formula, [&](Term term) {
    if (!term->is(Symbol::Role::Ticket) || tickets.size() == maxTickets)
      return;
    for (const Term earlier : tickets)
      facts.push_back(relateTickets(terms, launch, trace, earlier, term));
    tickets.push_back(term);
  });
  return terms.all(facts);
}

} // namespace kernelc::prover
