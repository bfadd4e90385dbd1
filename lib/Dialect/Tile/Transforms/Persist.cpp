#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Tile/IR/Hopper.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

#define GEN_PASS_DEF_PERSISTPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// Numbers the pieces, and deals the numbers out to the blocks. There are fewer than 2^31.
class Schedule {
public:
  Schedule(simt::KernelOp form, Value output);
  void chooseAxes();
  void apply();

private:
  Value constant(int64_t value) { return arith::ConstantIntOp::create(builder, value, 32); }
  template <typename Op> Value make(Value a, Value b) { return builder.createOrFold<Op>(a, b); }
  Value choose(Predicate predicate, Value a, Value b, Value ifTrue, Value ifFalse) {
    return arith::SelectOp::create(builder, arith::CmpIOp::create(builder, predicate, a, b), ifTrue,
                                   ifFalse);
  }
  Value narrow(Value wide) { return arith::TruncIOp::create(builder, builder.getI32Type(), wide); }
  /// Gives the remainder, and leaves the quotient in `number`.
  Value divide(Value &number, Value divisor);
  /// Leaves the builder in the loop over this block's pieces, and gives the present one's number.
  Value openLoop(Value total);
  SmallVector<Value> getIndices(Value number);

  simt::KernelOp form;
  Value output;
  ArrayRef<int32_t> piece;
  ImplicitLocOpBuilder builder;
  SmallVector<Value> counts;
  /// The axis along which consecutive numbers go.
  unsigned fastest;
  /// Whether the work changes along it.
  bool isUneven = false;
};

} // namespace

/// A bit for each axis of the grid of pieces whose index is among `needs`.
static unsigned findAxes(const DependenceClosure &needs) {
  unsigned axes = 0;
  for (Operation *op : needs.getOps())
    if (auto index = dyn_cast<IndexOp>(op))
      axes |= 1U << index.getAxis();
  return axes;
}

Schedule::Schedule(simt::KernelOp form, Value output)
    : form(form), output(output), piece(getPiece(output)),
      builder(form.getLoc(), form.getBody().front().getTerminator()),
      fastest(std::max<size_t>(piece.size(), 2) - 2) {}

void Schedule::chooseAxes() {
  DependenceClosure control;
  SmallVector<std::pair<LoadOp, unsigned>> large;
  form.walk([&](LoadOp load) {
    if (!load.getFetched())
      return;
    if (load->getParentOp() != form)
      control.add(load->getParentOp());
    DependenceClosure needs;
    needs.add(load.getOperation());
    // Each half must be whole periods of the swizzle.
    if (load.getType().getBytes() >= int64_t{2} * simt::swizzlePeriod)
      large.emplace_back(load, findAxes(needs));
  });

  const unsigned steering = findAxes(control);
  for (const unsigned axis : llvm::seq(piece.size()))
    if ((steering >> axis & 1) != 0 && piece[axis] > 1) {
      fastest = axis;
      isUneven = true;
    }
  if (isUneven)
    return addNote(form, "persistent blocks, which pair long pieces with short ones along axis " +
                             Twine(fastest));

  // Both blocks of a cluster must pass through the rings in step.
  auto getSharedBytes = [&](unsigned axis) {
    int64_t bytes = 0;
    for (auto [load, axes] : large)
      if (piece[axis] != kc::abi::whole_axis && ((axes | steering) >> axis & 1) == 0)
        bytes += getLoopDepth(load) > 0 ? load.getType().getBytes() : 0;
    return bytes;
  };
  for (const unsigned axis : llvm::reverse(llvm::seq(piece.size())))
    if (getSharedBytes(axis) > getSharedBytes(fastest))
      fastest = axis;
  if (getSharedBytes(fastest) == 0)
    return addNote(form, "persistent blocks; no multicast, as no two pieces share a loop's loads");

  for (auto [load, axes] : large)
    load.setMulticast((axes >> fastest & 1) == 0);
  form->setAttr(pairedAxisAttrName, builder.getI32IntegerAttr(static_cast<int32_t>(fastest)));
  addNote(form, "persistent blocks, with multicast when the pieces along axis " + Twine(fastest) +
                    " are even");
}

Value Schedule::divide(Value &number, Value divisor) {
  const Value whole = std::exchange(number, make<arith::DivUIOp>(number, divisor));
  return make<arith::SubIOp>(whole, make<arith::MulIOp>(number, divisor));
}

Value Schedule::openLoop(Value total) {
  const Value block = narrow(simt::BlockIdOp::create(builder, simt::Axis::x));
  const Value blocks = narrow(simt::GridDimOp::create(builder, simt::Axis::x));
  auto open = [&](Value from, Value to, Value step) {
    auto loop = scf::ForOp::create(builder, from, to, step, ValueRange(), nullptr,
                                   /*unsignedCmp=*/true);
    builder.setInsertionPointToStart(loop.getBody());
    return loop.getInductionVar();
  };
  if (!isUneven)
    return open(block, total, blocks);

  // A block takes two numbers at a time, unless those left over are at most one for each.
  const Value one = constant(1), two = constant(2);
  const Value perRound = make<arith::MulIOp>(blocks, two), first = make<arith::MulIOp>(block, two);
  Value rounds = total;
  const Value rest = divide(rounds, perRound);
  const Value lastFirst = choose(Predicate::ule, rest, blocks, block, first);
  const Value lastTurns =
      make<arith::MinSIOp>(make<arith::MaxSIOp>(make<arith::SubIOp>(rest, lastFirst), constant(0)),
                           choose(Predicate::ule, rest, blocks, one, two));
  Value round =
      open(constant(0), make<arith::AddIOp>(make<arith::MulIOp>(rounds, two), lastTurns), one);
  const Value half = divide(round, two);
  return make<arith::AddIOp>(make<arith::AddIOp>(make<arith::MulIOp>(round, perRound), half),
                             choose(Predicate::eq, round, rounds, lastFirst, first));
}

SmallVector<Value> Schedule::getIndices(Value number) {
  SmallVector<Value> indices(piece.size());
  const Value one = constant(1);
  auto mirrorIfOdd = [&](Value parity, Value index, unsigned axis) {
    return choose(Predicate::eq, make<arith::AndIOp>(parity, one), one,
                  make<arith::SubIOp>(make<arith::SubIOp>(counts[axis], one), index), index);
  };
  if (isUneven || piece.size() == 1) {
    const Value step = indices[fastest] = divide(number, counts[fastest]);
    // From both ends inwards: the last, the first, the last but one.
    if (isUneven)
      indices[fastest] =
          mirrorIfOdd(make<arith::AddIOp>(step, one), make<arith::ShRUIOp>(step, one), fastest);
  } else {
    // Back and forth across bands, so that the pieces in progress make a square.
    const unsigned across = piece.size() - (fastest + 1 == piece.size() ? 2 : 1);
    const Value fullWidth =
        make<arith::MinUIOp>(constant(piece[fastest] <= piece[across] ? 16 : 8), counts[fastest]);
    Value band = divide(number, make<arith::MulIOp>(counts[fastest], counts[across]));
    Value inBand = divide(band, make<arith::MulIOp>(fullWidth, counts[across]));
    const Value edge = make<arith::MulIOp>(band, fullWidth);
    const Value width = make<arith::MinUIOp>(make<arith::SubIOp>(counts[fastest], edge), fullWidth);
    indices[fastest] = make<arith::AddIOp>(edge, divide(inBand, width));
    indices[across] = mirrorIfOdd(band, inBand, across);
  }
  for (const unsigned axis : llvm::reverse(llvm::seq(piece.size())))
    if (!indices[axis])
      indices[axis] = axis == 0 ? number : divide(number, counts[axis]);
  for (Value &index : indices)
    index = arith::ExtUIOp::create(builder, builder.getI64Type(), index);
  return indices;
}

void Schedule::apply() {
  const SmallVector<Operation *> work = getWork(form);
  Value total = constant(1);
  for (const unsigned axis : llvm::seq(piece.size()))
    total = make<arith::MulIOp>(total, counts.emplace_back(countPieces(builder, output, axis)));
  const SmallVector<Value> indices = getIndices(openLoop(total));
  PlaceOp::create(builder, indices);
  for (Operation *op : work)
    op->moveBefore(builder.getInsertionBlock()->getTerminator());
  form.walk([&](IndexOp index) {
    index.replaceAllUsesWith(indices[index.getAxis()]);
    index.erase();
  });
  form->setAttr(persistentAttrName, builder.getI32IntegerAttr(1));
}

namespace {

struct PersistPass : impl::PersistPassBase<PersistPass> {
  void runOnOperation() override {
    for (simt::KernelOp form : getHopperForms(getOperation())) {
      // The outputs agree in their counts, so the one with most axes speaks for all.
      Value output;
      for (simt::SliceOp slice : form.getOps<simt::SliceOp>())
        if (getPiece(slice).size() > (output ? getPiece(output).size() : 0))
          output = slice;
      if (!output) {
        addNote(form, "no persistent blocks: no output is partitioned");
        continue;
      }
      Schedule schedule(form, output);
      schedule.chooseAxes();
      schedule.apply();
    }
  }
};

} // namespace
} // namespace kernelc::tile
