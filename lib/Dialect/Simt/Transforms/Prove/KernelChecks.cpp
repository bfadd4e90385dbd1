// The checks that stay in a kernel.

#include "../StridedLoop.h"
#include "Prove.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using kernelc::prover::Placement;
using kernelc::prover::Proof;
using Predicate = arith::CmpIPredicate;

namespace kernelc::simt {

StringAttr describeOverflow(Operation *op) {
  return StringAttr::get(op->getContext(),
                         isa<AtomicUpdateOp>(op)
                             ? "a counter that hands out indices overflowed or fell"
                         : isa<LLVM::FreezeOp>(op) ? "an index computation shifted too far"
                                                   : "an index computation overflowed");
}

/// Whether `op` gave the same as it would have with unlimited bits.
static Value createNoOverflow(ImplicitLocOpBuilder &builder, Operation *op, const Proof &proof) {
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
  const bool isSigned = !proof.unsignedValues.contains(result);
  Type wide = builder.getIntegerType(2 * getWidth(op->getOperand(0)));
  auto widen = [&](Value value, bool asSigned) -> Value {
    return asSigned ? builder.createOrFold<arith::ExtSIOp>(wide, value)
                    : builder.createOrFold<arith::ExtUIOp>(wide, value);
  };
  auto widenOperand = [&](unsigned number) {
    return widen(op->getOperand(number),
                 prover::readsAsSigned(op->getOpOperand(number), proof.unsignedValues));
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

/// The ops in `loop` from which `check` is computed, in order. Fails unless they can run ahead of
/// it.
static FailureOr<SmallVector<Operation *>> getSlice(CheckOp check, const StridedLoop &loop) {
  SetVector<Operation *> slice;
  slice.insert(check);
  for (size_t next = 0; next < slice.size(); ++next) {
    for (const Value operand : slice[next]->getOperands()) {
      if (loop.isInvariant(operand) || loop.isCounter(operand))
        continue;
      Operation *op = operand.getDefiningOp();
      if (!op || !(canSpeculate(op) || readsFixedParam(op)))
        return failure();
      slice.insert(op);
    }
  }
  SmallVector<Operation *> ordered = slice.takeVector();
  llvm::sort(ordered, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ordered;
}

/// Whether all that `check` can teach the prover is about an index that its loop loads.
static bool checksLoadedIndex(CheckOp check, const StridedLoop &loop) {
  Operation *op = check.getFault() == Fault::index ? check.getReport()[0].getDefiningOp() : nullptr;
  while (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(op))
    op = op->getOperand(0).getDefiningOp();
  auto load = dyn_cast_or_null<LoadOp>(op);
  return load && load.getBuffer().getType().isSlice() && loop.op->isAncestor(load);
}

static bool rises(const StridedLoop &loop) {
  return llvm::is_contained({Predicate::slt, Predicate::sle, Predicate::ult, Predicate::ule},
                            loop.predicate);
}

/// Whether the counter moves towards its bound, in the sense in which the prover read it. A check
/// that is convex in such a counter was proved so with a check that the counter does not wrap.
static bool hasKnownEnds(const StridedLoop &loop, const Proof &proof) {
  if (isa<scf::ForOp>(loop.op))
    return true;
  APInt step;
  if (!matchPattern(loop.step, m_ConstantInt(&step)) || step.isZero() || step.isMinSignedValue() ||
      (step.isNegative() == loop.subtracts) != rises(loop))
    return false;
  const Value counter = loop.op->getRegion(0).getArgument(loop.counter);
  return proof.unsignedValues.contains(counter) == loop.isUnsigned();
}

/// The counter of the last iteration, if there is one.
static Value createLast(ImplicitLocOpBuilder &builder, const StridedLoop &loop) {
  const Value first = loop.start[loop.counter];
  const unsigned width = first.getType().getIntOrFloatBitWidth();
  const bool isRising = rises(loop);
  auto constant = [&](Type type, const APInt &value) -> Value {
    return arith::ConstantIntOp::create(builder, type,
                                        value.sextOrTrunc(type.getIntOrFloatBitWidth()));
  };
  auto stepBack = [&](Value from, Value distance) {
    return isRising ? builder.createOrFold<arith::SubIOp>(from, distance)
                    : builder.createOrFold<arith::AddIOp>(from, distance);
  };

  Value furthest = loop.end;
  const Type type = furthest.getType();
  if (!arith::applyCmpPredicate(loop.predicate, APInt(width, 0), APInt(width, 0)))
    furthest = stepBack(furthest, arith::ConstantIntOp::create(builder, type, 1));
  if (type != first.getType())
    furthest = arith::TruncIOp::create(
        builder, first.getType(),
        isRising ? builder.createOrFold<arith::MinSIOp>(
                       furthest, constant(type, APInt::getSignedMaxValue(width)))
                 : builder.createOrFold<arith::MaxSIOp>(
                       furthest, constant(type, APInt::getSignedMinValue(width))));
  Value stride = loop.step;
  if (APInt step; isa<scf::WhileOp>(loop.op) && matchPattern(stride, m_ConstantInt(&step)))
    stride = constant(first.getType(), step.abs());
  const Value span =
      arith::SubIOp::create(builder, isRising ? furthest : first, isRising ? first : furthest);
  return stepBack(furthest, builder.createOrFold<arith::RemUIOp>(span, stride));
}

/// Makes the `convex` checks of the body once before the loop, for its first and last iteration.
static void hoistChecks(const StridedLoop &loop, const DenseSet<Operation *> &convex,
                        DenseSet<Operation *> &hoisted) {
  SmallVector<SmallVector<Operation *>> slices;
  // The prover took each check for granted after it, so a later one cannot go ahead of one that
  // stays.
  loop.body->walk<WalkOrder::PreOrder>([&](CheckOp check) {
    FailureOr<SmallVector<Operation *>> slice = failure();
    if (check->getParentOp() == loop.op && convex.contains(check))
      slice = getSlice(check, loop);
    if (succeeded(slice))
      slices.push_back(std::move(*slice));
    const bool isHarmless = check->getParentOp() != loop.op ? !check.getReport().empty()
                                                            : checksLoadedIndex(check, loop);
    return succeeded(slice) || isHarmless ? WalkResult::advance() : WalkResult::interrupt();
  });
  if (slices.empty())
    return;

  ImplicitLocOpBuilder builder(loop.op->getLoc(), loop.op);
  const Value first = loop.start[loop.counter];
  const Value tested = first.getType() == loop.end.getType()
                           ? first
                           : arith::ExtSIOp::create(builder, loop.end.getType(), first);
  const Value runs = arith::CmpIOp::create(builder, loop.predicate, tested, loop.end);
  builder.setInsertionPointToStart(scf::IfOp::create(builder, runs).thenBlock());
  for (const Value counter : {first, createLast(builder, loop)}) {
    IRMapping mapping;
    for (const BlockArgument argument : loop.body->getArguments())
      if (loop.isCounter(argument))
        mapping.map(argument, counter);
    for (const SmallVector<Operation *> &slice : slices)
      for (Operation *op : slice)
        if (Operation *copy = mapping.contains(op) ? nullptr : builder.clone(*op, mapping);
            isa_and_nonnull<CheckOp>(copy))
          hoisted.insert(copy);
  }
  for (const SmallVector<Operation *> &slice : slices)
    slice.back()->erase();
}

DenseSet<Operation *> rewriteChecks(KernelOp kernel, const Proof &proof) {
  DenseSet<Operation *> convex, hoisted;
  SmallVector<CheckOp> needless;
  kernel.walk([&](CheckOp check) {
    if (proof.placements.lookup(check) <= Placement::Launch)
      needless.push_back(check);
  });
  for (auto [op, placement] : proof.placements) {
    if (placement <= Placement::Launch)
      continue;
    Operation *check = op;
    if (!isa<CheckOp>(op)) {
      ImplicitLocOpBuilder builder(op->getLoc(), op->getNextNode());
      check = CheckOp::create(builder, createNoOverflow(builder, op, proof), Fault::overflow,
                              describeOverflow(op), ValueRange());
    }
    if (placement == Placement::LoopEnds)
      convex.insert(check);
  }
  for (CheckOp check : needless)
    check.erase();
  kernel.walk([&](Operation *op) {
    if (const std::optional<StridedLoop> loop = StridedLoop::match(op);
        loop && hasKnownEnds(*loop, proof))
      hoistChecks(*loop, convex, hoisted);
  });

  // After hoisting, since a flag holds only where the operation stood.
  kernel.walk([&](arith::ArithIntegerOverflowFlagsInterface op) {
    auto isSigned = [&](OpOperand &operand) {
      return prover::readsAsSigned(operand, proof.unsignedValues);
    };
    if (!proof.inRange.contains(op) || proof.unsignedValues.contains(op->getResult(0)) ||
        !llvm::all_of(op->getOpOperands(), isSigned))
      return;
    op->setAttr(
        op.getIntegerOverflowAttrName(),
        arith::IntegerOverflowFlagsAttr::get(op.getContext(), arith::IntegerOverflowFlags::nsw));
    setMark<ProvedMark>(op);
  });
  return hoisted;
}

} // namespace kernelc::simt
