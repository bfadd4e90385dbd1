// What atomics give. The axioms in Facts relate these values to each other.
#include "Trace/Tracer.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using Role = kernelc::prover::Symbol::Role;

namespace kernelc::prover {

/// A load that meets no write gives its whole block one value, and a store that meets nothing
/// resets a counter. The search for races tests the guess, as it would for plain accesses.
bool Tracer::isSettled(simt::AccessOpInterface op) {
  if (!isa<simt::AtomicLoadOp, simt::AtomicStoreOp>(op) || !hasBarriers || simt::isUnsafe(op) ||
      !isSteady(op.getBuffer()) || rejected.contains({op.getOperation(), GuessedSettled}))
    return false;
  if (isa<simt::AtomicLoadOp>(op))
    // In CUDA, the host or another kernel may change what is polled.
    return relevant.contains(op->getResult(0)) &&
           (policy.enforcesChecks || !op.getBuffer().getType().isSlice());
  return llvm::any_of(op.getBuffer().getUsers(), [&](Operation *user) {
    return isa<simt::AtomicUpdateOp, simt::AtomicCasOp>(user) &&
           relevant.contains(user->getResult(0));
  });
}

/// Such a store cannot race with an atomic, so it does not come between two unless the program puts
/// it there.
bool Tracer::startsEpoch(Operation *op) {
  auto access = dyn_cast<simt::AccessOpInterface>(op);
  return isa<simt::StoreOp, simt::AtomicStoreOp>(op) && isSteady(access.getBuffer()) &&
         !simt::hasMark<simt::DeferredMark>(op) && (isa<simt::StoreOp>(op) || isSettled(access));
}

Term Tracer::traceDraw(Role role, const std::string &name) {
  const Access &access = trace.accesses.back();
  simt::AccessOpInterface op = access.op;
  const Value buffer = op.getBuffer(), result = op->getResult(0);
  auto exchange = dyn_cast<simt::AtomicCasOp>(*op);
  const Term operand =
      exchange ? read(exchange.getExpected(), integers.isSigned(result)) : access.operand;
  SmallVector<Term> operands{terms.number(1), operand ? operand : terms.number(0)};
  if (isWrite(op))
    operands[0] = terms.indicator(terms.all(getConditions(state.path.guards)));
  llvm::append_range(operands, access.address);
  if (op.getBuffer().getType().getMemory() == simt::Memory::shared)
    llvm::append_range(operands, launch.getIds(Level::Block));
  llvm::append_range(
      operands, getWritingCounters(buffer, [&](Operation *user) { return startsEpoch(user); }));
  if (isWrite(op) &&
      llvm::any_of(buffer.getUsers(), [&](Operation *user) { return startsEpoch(user); }))
    trace.steadyBuffers.insert(buffer);
  const Term found = makeUnknown(role, name, getTypeRange(result), Level::Thread, operands);
  trace.draws[found->symbol] = {trace.accesses.size() - 1, epochs[buffer],
                                static_cast<unsigned>(operands.size()) - Draw::cellStart};
  return found;
}

Term Tracer::traceTicket(simt::AtomicUpdateOp update) {
  const Term ticket = traceDraw(Role::Ticket, "ticket"), amount = trace.accesses.back().operand;
  if (!integers.isRuledOut(update))
    return terms.wrapping(update, ticket, makeUnknown(update, Role::Derived, Level::Thread));
  trace.accesses.back().isChecked = true;
  addObligation(update,
                terms.all({terms.le(terms.number(0), amount),
                           terms.le(terms.add(ticket, amount), terms.number(ticket->range.high))}));
  return ticket;
}

Term Tracer::traceAtomic(simt::AccessOpInterface op) {
  // Unless it counts, what an atomic gives depends on the kernel's own writes, and no witness may
  // choose it.
  auto update = dyn_cast<simt::AtomicUpdateOp>(*op);
  const bool isData = llvm::none_of(op.getBuffer().getUsers(), isWrite) ||
                      (update && update.getKind() == LLVM::AtomicBinOp::uinc_wrap);
  trace.accesses.back().isChecked |= keepsValue(op);
  const Term given = isAtomicAddition(op) && !keepsValue(op)
                         ? traceTicket(update)
                         : traceDraw(isData ? Role::Derived : Role::Opaque, "value");
  return trace.accesses.back().result = given;
}

Value stripFreeze(Value value) {
  auto freeze = value.getDefiningOp<LLVM::FreezeOp>();
  return freeze ? freeze.getVal() : value;
}

/// `fetch_or(bits) & bits`, or `fetch_or(1 << n) >> n & 1`.
void Tracer::traceHeldBit(Operation *op) {
  if (!isa<arith::AndIOp>(op))
    return;
  for (const unsigned side : {0, 1}) {
    Value found = op->getOperand(side);
    const Value mask = op->getOperand(1 - side);
    Operation *shift = stripFreeze(found).getDefiningOp();
    const bool isShifted =
        isa_and_nonnull<arith::ShRUIOp, arith::ShRSIOp>(shift) && matchPattern(mask, m_One());
    auto update = (isShifted ? shift->getOperand(0) : found).getDefiningOp<simt::AtomicUpdateOp>();
    if (!update || update.getKind() != LLVM::AtomicBinOp::_or || !get(update) ||
        !trace.draws.contains(get(update)->symbol))
      continue;
    auto bit = stripFreeze(update.getValue()).getDefiningOp<arith::ShLIOp>();
    const Interval shifts = Interval::of(0, update.getType().getIntOrFloatBitWidth() - 1);
    if (isShifted ? !bit || !matchPattern(bit.getLhs(), m_One()) ||
                        bit.getRhs() != shift->getOperand(1) ||
                        !shifts.contains(terms.getRange(read(bit.getRhs())))
                  : update.getValue() != mask)
      continue;
    const Term old = get(update);
    const Symbol *held = terms.declare({Role::Opaque, "held", getTypeRange(op->getResult(0))});
    Draw draw = trace.draws.lookup(old->symbol);
    draw.isHeldBit = true;
    trace.draws[held] = draw;
    return redefine(op->getResult(0), terms.apply(held, old->operands));
  }
}

} // namespace kernelc::prover
