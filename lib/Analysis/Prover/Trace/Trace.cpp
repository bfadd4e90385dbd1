#include "Trace/Trace.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::prover {

SmallVector<Term> getConditions(const Step *list, size_t limit, const Step *end) {
  SmallVector<Term> conditions;
  for (; list != end && conditions.size() < limit; list = list->previous)
    conditions.push_back(list->condition);
  std::reverse(conditions.begin(), conditions.end());
  if (!conditions.empty())
    conditions.front()->budget->spend(static_cast<int64_t>(conditions.size()) / 16);
  return conditions;
}

SmallVector<Term> getPremises(const Path &path, ArrayRef<Term> subjects) {
  SmallVector<Term> premises = getConditions(path.guards);
  if (!path.invariants)
    return premises;
  DenseSet<const Symbol *> symbols{nullptr};
  auto collect = [&](Term term) { symbols.insert(term->symbol); };
  forEachSubterm(premises, collect);
  forEachSubterm(subjects, collect);
  for (bool again = true; std::exchange(again, false);) {
    for (const Step *step = path.invariants; step; step = step->previous) {
      if (!symbols.contains(step->subject) || llvm::is_contained(premises, step->condition))
        continue;
      const size_t known = symbols.size();
      forEachSubterm(premises.emplace_back(step->condition), collect);
      again |= symbols.size() > known;
    }
  }
  return premises;
}

bool isWrite(Operation *op) {
  return isa<simt::AccessOpInterface>(op) && !isa<simt::LoadOp, simt::AtomicLoadOp>(op);
}

bool keepsValue(Operation *op) {
  if (auto exchange = dyn_cast<simt::AtomicCasOp>(op))
    return exchange.getExpected() == exchange.getValue();
  auto update = dyn_cast<simt::AtomicUpdateOp>(op);
  return update && matchPattern(update.getValue(), m_Zero()) &&
         llvm::is_contained({LLVM::AtomicBinOp::add, LLVM::AtomicBinOp::_or}, update.getKind());
}

Value getStoredValue(Operation *op) {
  auto update = dyn_cast<simt::AtomicUpdateOp>(op);
  if (auto exchange = dyn_cast<simt::AtomicCasOp>(op))
    return exchange.getValue();
  return isa<simt::StoreOp, simt::AtomicStoreOp>(op) ||
                 (update && update.getKind() == LLVM::AtomicBinOp::xchg)
             ? op->getOperand(0)
             : nullptr;
}

Term haveSameBits(Terms &terms, simt::AccessOpInterface op, Term a, Term b) {
  const Term gap = terms.sub(a, b),
             size = terms.number(powerOfTwo(op.getAccessedType().getIntOrFloatBitWidth()));
  return terms.any({terms.isZero(gap), terms.eq(gap, size), terms.eq(terms.neg(gap), size)});
}

SmallVector<Value, 2> getAliases(Value buffer) {
  SmallVector<Value, 2> aliases{buffer};
  if (auto slice = buffer.getDefiningOp<simt::SliceOp>())
    for (simt::SliceOp other : slice->getBlock()->getOps<simt::SliceOp>())
      if (other != slice && simt::mayAlias(slice, other))
        aliases.push_back(other);
  return aliases;
}

Operation *findUnknownOp(simt::KernelOp kernel) {
  Operation *unknown = nullptr;
  kernel.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    const bool isKnown =
        isa<scf::IfOp, scf::ForOp, scf::WhileOp, simt::BufferOpInterface, simt::LoadOp,
            simt::StoreOp, simt::AtomicLoadOp, simt::AtomicStoreOp, simt::AtomicUpdateOp,
            simt::AtomicCasOp, simt::FenceOp, simt::CheckOp, simt::RequireOp, simt::BarrierOp,
            simt::BarrierCountOp, simt::ShuffleOp, simt::BallotOp, simt::PrintOp, simt::PTXOp,
            simt::UnrollHintOp, simt::AnyValueOp, simt::ActiveLanesOp, simt::CopyProgressOp,
            simt::RingProgressOp, simt::AsyncCommitOp, simt::AsyncWaitOp, simt::SignalOp,
            simt::MatchOp, simt::ReduceOp, simt::PrefixSumOp, simt::SpreadRowsOp, simt::MmaOp>(
            op) ||
        simt::hasMark<simt::ApartMark>(op) || simt::isUsersMBarrierOp(op) || simt::isDebugOp(op) ||
        (op->getNumRegions() == 0 && op->getNumSuccessors() == 0 && isMemoryEffectFree(op));
    auto loop = dyn_cast<scf::ForOp>(op);
    // Reasoning about such numbers would cost more than the budget knows.
    constexpr unsigned maxWidth = 1024;
    const bool isTooWide = llvm::any_of(op->getResultTypes(), [](Type type) {
      return type.isInteger() && type.getIntOrFloatBitWidth() > maxWidth;
    });
    if (!unknown &&
        (!isKnown || isTooWide || (loop && !loop.getInductionVar().getType().isInteger())))
      unknown = op;
  });
  return unknown;
}

DependenceClosure findRelevantValues(simt::KernelOp kernel, const Policy &policy) {
  DependenceClosure relevant;
  kernel.walk([&](Operation *op) {
    auto access = dyn_cast<simt::AccessOpInterface>(op);
    if (isa<simt::CheckOp, simt::CopyProgressOp, simt::RingProgressOp>(op) ||
        simt::hasMark<simt::ComparedMark>(op))
      relevant.add(op);
    if (access ? !policy.enforcesChecks && access.getBuffer().getType().isReadOnly()
               : !simt::isCollective(op))
      return;
    if (const Value mask = access ? nullptr : getLaneMask(op))
      relevant.add(mask);
    if (op->getParentOp() != kernel)
      relevant.add(op->getParentOp());
    if (!access)
      return;
    relevant.add(access.getOffset());
    for (const Value index : access.getIndices())
      relevant.add(index);
  });
  // What is written to an atomic cell, or to one that may be broadcast, can come back as an index.
  DenseSet<Value> buffers;
  for (size_t next = 0; next < relevant.getOps().size(); ++next) {
    auto access = dyn_cast<simt::AccessOpInterface>(relevant.getOps()[next]);
    if (!access || access.getBuffer().getType().isReadOnly())
      continue;
    const bool isBroadcast =
        isa<simt::LoadOp>(access) &&
        access.getBuffer().getType().getMemory() == simt::Memory::shared &&
        llvm::all_of(access.getIndices(), [](Value v) { return matchPattern(v, m_Constant()); });
    if ((!isBroadcast && isa<simt::LoadOp, simt::StoreOp, simt::AtomicStoreOp>(access)) ||
        !buffers.insert(access.getBuffer()).second)
      continue;
    for (Operation *user : access.getBuffer().getUsers()) {
      if (isAtomicAddition(user))
        relevant.add(user->getResult(0));
      else if (isa<simt::StoreOp, simt::AtomicStoreOp, simt::AtomicUpdateOp, simt::AtomicCasOp>(
                   user) &&
               user->getOperand(0).getType().isInteger())
        relevant.add(user);
    }
  }
  return relevant;
}

} // namespace kernelc::prover
