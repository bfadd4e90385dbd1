// Copies checks ahead of their loops. Adding a check is always safe, so nothing here is trusted: a
// check leaves its loop only once the prover has shown that the copies imply it.

#include "../StridedLoop.h"
#include "Prove.h"

#include "kernelc/Analysis/Dependence.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using kernelc::prover::Proof;
using Predicate = arith::CmpIPredicate;

namespace kernelc::simt {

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

/// Whether the counter moves towards its bound, in the sense in which the prover read it.
static bool hasKnownEnds(const StridedLoop &loop, const Proof &proof) {
  if (isa<scf::ForOp>(loop.op))
    return true;
  APInt step;
  if (!matchPattern(loop.step, m_ConstantInt(&step)) || step.isZero() || step.isMinSignedValue() ||
      (step.isNegative() == loop.subtracts) != rises(loop))
    return false;
  const Value counter = loop.op->getRegion(0).getArgument(loop.counter);
  return proof.integers.isSigned(counter) != loop.isUnsigned();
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

/// Copies the convex checks of the body ahead of the loop, for its first and last iteration.
static void copyChecks(const StridedLoop &loop, const KernelChecks &checks, const Proof &proof,
                       Hoists &hoists) {
  SmallVector<SmallVector<Operation *>> slices;
  // A check is convex only given the earlier ones, so it cannot go ahead of one that stays.
  loop.body->walk<WalkOrder::PreOrder>([&](CheckOp check) {
    if (!checks.contains(check))
      return WalkResult::advance();
    FailureOr<SmallVector<Operation *>> slice = failure();
    if (check->getParentOp() == loop.op && proof.convex.contains(checks.lookup(check)))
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
  const size_t firstHoist = hoists.list.size();
  for (const SmallVector<Operation *> &slice : slices)
    hoists.list.push_back({cast<CheckOp>(slice.back()), {}});
  for (const Value counter : {first, createLast(builder, loop)}) {
    IRMapping mapping;
    for (const BlockArgument argument : loop.body->getArguments())
      if (loop.isCounter(argument))
        mapping.map(argument, counter);
    for (auto [slice, hoist] : llvm::zip(slices, llvm::drop_begin(hoists.list, firstHoist))) {
      for (Operation *op : slice)
        if (!mapping.contains(op))
          builder.clone(*op, mapping);
      hoist.copies.push_back(cast<CheckOp>(mapping.lookup(slice.back())));
    }
    for (const auto [original, copy] : mapping.getValueMap())
      if (!proof.integers.isSigned(original))
        hoists.unsignedCopies.push_back(copy);
  }
}

Hoists proposeHoists(KernelOp kernel, const KernelChecks &checks, const Proof &proof) {
  Hoists hoists;
  kernel.walk([&](Operation *op) {
    if (const std::optional<StridedLoop> loop = StridedLoop::match(op);
        loop && hasKnownEnds(*loop, proof))
      copyChecks(*loop, checks, proof, hoists);
  });
  return hoists;
}

} // namespace kernelc::simt
