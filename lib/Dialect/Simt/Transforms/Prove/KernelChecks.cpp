// The checks that stay in a kernel.

#include "Prove.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"

using namespace mlir;
using kernelc::prover::Placement;
using kernelc::prover::Proof;
using Predicate = arith::CmpIPredicate;

namespace kernelc::simt {

StringAttr describeOverflow(Operation *op) {
  return StringAttr::get(op->getContext(),
                         isa<AtomicUpdateOp>(op)
                             ? "a counter that hands out indices overflowed or fell"
                         : isa<PrefixSumOp>(op)    ? "a scan that yields indices overflowed or fell"
                         : isa<LLVM::FreezeOp>(op) ? "an index computation shifted too far"
                                                   : "an index computation overflowed");
}

std::pair<Value, Value> getSumsAround(ImplicitLocOpBuilder &builder, PrefixSumOp scan) {
  if (scan.getPrefix() == Prefix::exclusive)
    return {scan, arith::AddIOp::create(builder, scan, scan.getValue())};
  return {arith::SubIOp::create(builder, scan, scan.getValue()), scan};
}

Value createNoOverflow(ImplicitLocOpBuilder &builder, Operation *op,
                       const prover::IntegerModel &integers) {
  const Value result = op->getResult(0);
  auto getWidth = [](Value value) { return value.getType().getIntOrFloatBitWidth(); };
  auto constant = [&](Type type, int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, type, value);
  };
  if (isa<LLVM::FreezeOp>(op)) {
    const Value amount = op->getOperand(0).getDefiningOp()->getOperand(1);
    return arith::CmpIOp::create(builder, Predicate::ult, amount,
                                 constant(amount.getType(), getWidth(amount)));
  }
  const bool isSigned = integers.isSigned(result);
  if (auto sum = dyn_cast<PrefixSumOp>(op)) {
    const auto [before, after] = getSumsAround(builder, sum);
    const Predicate atLeast = isSigned ? Predicate::sge : Predicate::uge;
    const Value zero = constant(result.getType(), 0);
    Value grows = arith::CmpIOp::create(builder, atLeast, after, before);
    for (const Value natural : {before, Value(sum.getValue())})
      grows = builder.createOrFold<arith::AndIOp>(
          grows, builder.createOrFold<arith::CmpIOp>(atLeast, natural, zero));
    return grows;
  }
  // Twice the bits tell every exact result from every one that fits, even for operands of mixed
  // signs.
  Type wide = builder.getIntegerType(2 * getWidth(op->getOperand(0)));
  auto widen = [&](Value value, bool asSigned) -> Value {
    return asSigned ? builder.createOrFold<arith::ExtSIOp>(wide, value)
                    : builder.createOrFold<arith::ExtUIOp>(wide, value);
  };
  auto widenOperand = [&](unsigned number) {
    return widen(op->getOperand(number), integers.readsAsSigned(op->getOpOperand(number)));
  };
  Value exact;
  if (isa<arith::TruncIOp>(op)) {
    exact = widenOperand(0);
  } else if (auto update = dyn_cast<AtomicUpdateOp>(op)) {
    const Value next = arith::AddIOp::create(builder, result, update.getValue());
    const Value grows =
        arith::CmpIOp::create(builder, isSigned ? Predicate::sge : Predicate::uge, next, result);
    const Value isNatural =
        builder.createOrFold<arith::CmpIOp>(isSigned ? Predicate::sge : Predicate::uge,
                                            update.getValue(), constant(result.getType(), 0));
    return builder.createOrFold<arith::AndIOp>(grows, isNatural);
  } else {
    Value right = widenOperand(1);
    // A shift that goes too far has a check of its own, but must not give poison here.
    if (isa<arith::ShLIOp>(op))
      right = builder.createOrFold<arith::MinUIOp>(right, constant(wide, getWidth(result)));
    exact =
        builder.create(op->getLoc(), op->getName().getIdentifier(), {widenOperand(0), right}, wide)
            ->getResult(0);
  }
  const Value actual = arith::TruncIOp::create(builder, result.getType(), exact);
  return arith::CmpIOp::create(builder, Predicate::eq, widen(actual, isSigned), exact);
}

KernelChecks addOverflowChecks(const Proof &proof) {
  KernelChecks checks;
  for (auto [op, placement] : proof.placements) {
    if (placement != Placement::Kernel)
      continue;
    auto check = dyn_cast<CheckOp>(op);
    if (!check) {
      ImplicitLocOpBuilder builder(op->getLoc(), op->getNextNode());
      check = CheckOp::create(builder, createNoOverflow(builder, op, proof.integers),
                              Fault::overflow, describeOverflow(op), ValueRange());
    }
    checks[check] = op;
  }
  return checks;
}

DenseSet<Operation *> hoistChecks(KernelOp kernel, const prover::Policy &policy,
                                  KernelChecks &checks, const Proof &proof) {
  const DenseSet<Value> originals(llvm::from_range, getAllValues(kernel));
  Hoists proposal = proposeHoists(kernel, checks, proof);
  std::vector<Hoist> &hoists = proposal.list;
  // The obligations must mean what they meant in the proof.
  prover::IntegerModel integers = proof.integers;
  for (const Value copy : proposal.unsignedCopies)
    if (!originals.contains(copy))
      integers.unsignedValues.insert(copy);
  // One proof may rest on another's copies, so all are redone when any copies are taken back.
  for (size_t proposed = 0;
       !hoists.empty() && std::exchange(proposed, hoists.size()) != hoists.size();) {
    const DenseSet<Operation *> implied =
        prover::findImpliedChecks(kernel, policy, integers, proof.terms->budget,
                                  llvm::map_to_vector(hoists, [&](const Hoist &hoist) {
                                    return checks.lookup(hoist.original);
                                  }));
    llvm::erase_if(hoists, [&](Hoist &hoist) {
      if (implied.contains(checks.lookup(hoist.original)))
        return false;
      for (CheckOp copy : hoist.copies)
        copy.erase();
      return true;
    });
  }
  DenseSet<Operation *> copies;
  for (const Hoist &hoist : hoists) {
    checks.erase(hoist.original);
    copies.insert_range(hoist.copies);
  }
  return copies;
}

void keepProvedFlags(KernelOp kernel, const Proof &proof) {
  kernel.walk([&](arith::ArithIntegerOverflowFlagsInterface op) {
    auto isSigned = [&](OpOperand &operand) { return proof.integers.readsAsSigned(operand); };
    if (!proof.inRange.contains(op) || !proof.integers.isSigned(op->getResult(0)) ||
        !llvm::all_of(op->getOpOperands(), isSigned))
      return;
    op->setAttr(
        op.getIntegerOverflowAttrName(),
        arith::IntegerOverflowFlagsAttr::get(op.getContext(), arith::IntegerOverflowFlags::nsw));
    setMark<ProvedMark>(op);
  });
}

} // namespace kernelc::simt
