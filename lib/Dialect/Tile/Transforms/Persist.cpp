#include "Sharing/Stream.h"
#include "Steps.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Tile/IR/Transfers.h"

using namespace mlir;
using Predicate = arith::CmpIPredicate;

namespace kernelc::tile {

#define GEN_PASS_DEF_PERSISTPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// What a form's fetches depend on. Each mask has a bit for each axis of the grid.
class Sharing {
public:
  explicit Sharing(simt::KernelOp form);

  /// How many bytes of an iteration two neighbours along `axis` both fetch. They must pass through
  /// the channels in step.
  int64_t getSharedBytes(unsigned axis) const;
  /// Makes the form persistent, with clusters along `axis` if that saves anything.
  void persist(unsigned axis, bool mayPair);

  /// The axes that decide whether a fetch runs, and how often.
  unsigned steering = 0;
  /// Those on which a loop around a fetch ends.
  unsigned ending = 0;
  /// Whether the loops around the fetches are equally long for all blocks of a grid.
  bool hasEvenLoops = true;

private:
  simt::KernelOp form;
  SmallVector<std::pair<FetchOp, unsigned>> large;
};

/// Numbers the pieces, and deals the numbers out to the blocks. There are fewer than 2^31.
class PieceOrder {
public:
  PieceOrder(simt::KernelOp form, Value output);
  void chooseAxes();
  /// An optional output may have more `axes`, with one piece along each.
  void apply(size_t axes);

private:
  Value constant(int64_t value) { return arith::ConstantIntOp::create(builder, value, 32); }
  template <typename Op> Value make(Value a, Value b) { return builder.createOrFold<Op>(a, b); }
  Value choose(Predicate predicate, Value a, Value b, Value ifTrue, Value ifFalse) {
    return arith::SelectOp::create(builder, arith::CmpIOp::create(builder, predicate, a, b), ifTrue,
                                   ifFalse);
  }
  Value ifFew(Value few, Value many) { return arith::SelectOp::create(builder, areFew, few, many); }
  Value narrow(Value wide) { return arith::TruncIOp::create(builder, builder.getI32Type(), wide); }
  /// Gives the remainder, and leaves the quotient in `number`.
  Value divide(Value &number, Value divisor);
  /// Leaves the builder in the loop over this block's pieces, and gives the present one's number.
  Value openLoop(Value total);
  Value mirrorIfOdd(Value parity, Value index, unsigned axis);
  /// Gives the indices along `fastest` and `across`, and leaves in `number` that of the others.
  std::pair<Value, Value> walkBands(Value &number, unsigned across);
  SmallVector<Value> getIndices(Value number);

  simt::KernelOp form;
  Value output;
  ArrayRef<int32_t> piece;
  ImplicitLocOpBuilder builder;
  /// Null unless blocks share the last wave's loops.
  ShareOp share;
  SmallVector<Value> counts;
  /// The axis along which consecutive numbers go.
  unsigned fastest;
  /// Whether the work changes along it.
  bool isUneven = false;
  /// Whether it seems to grow.
  bool grows = false;
  /// With uneven work: whether a block has so few pieces that they are best dealt out by length.
  Value areFew;
};

} // namespace

/// A bit for each axis of the grid of pieces whose index is among `needs`.
static unsigned findAxes(const DependenceClosure &needs) {
  unsigned axes = 0;
  for (Operation *op : needs.getOps())
    if (auto index = dyn_cast<IndexOp>(op))
      axes |= 1U << index.getAxis();
    else if (auto block = dyn_cast<simt::BlockIdOp>(op))
      axes |= 1U << static_cast<unsigned>(block.getAxis());
  return axes;
}

Sharing::Sharing(simt::KernelOp form) : form(form) {
  DependenceClosure control, ends;
  const DenseSet<Value> varying = spreadForwards(getAllValues(form), [](Operation *op) {
    return isa<simt::BlockIdOp, simt::LoadOp>(op) && !readsFixedParam(op);
  });
  form.walk([&](FetchOp fetch) {
    if (fetch->getParentOp() != form)
      control.add(fetch->getParentOp());
    for (Operation *loop = fetch; (loop = loop->getParentOfType<LoopLikeOpInterface>());) {
      auto counted = dyn_cast<scf::ForOp>(loop);
      if (counted)
        ends.add(counted.getUpperBound());
      hasEvenLoops &= counted && !varying.contains(counted.getLowerBound()) &&
                      !varying.contains(counted.getUpperBound());
    }
    DependenceClosure needs;
    needs.add(fetch.getOperation());
    constexpr int64_t leastSharedBytes = 2048;
    if (fetch.getFetcher().isTMA() && fetch.getTile().getBytes() >= leastSharedBytes)
      large.emplace_back(fetch, findAxes(needs));
  });
  steering = findAxes(control);
  ending = findAxes(ends);
}

int64_t Sharing::getSharedBytes(unsigned axis) const {
  int64_t bytes = 0;
  for (auto [fetch, axes] : large)
    if (((axes | steering) >> axis & 1) == 0 && getLoopDepth(fetch) > 0)
      bytes += fetch.getTile().getBytes();
  return simt::getTarget(form).has(simt::Capability::multicast) ? bytes : 0;
}

void Sharing::persist(unsigned axis, bool mayPair) {
  const bool pairs = mayPair && getSharedBytes(axis) > 0;
  setMark<PersistentMark>(form,
                          Builder(form).getI32IntegerAttr(pairs ? static_cast<int32_t>(axis) : -1));
  if (!pairs)
    return addNote(form, "persistent blocks, without multicast");
  for (auto [fetch, axes] : large)
    fetch.setMulticast((axes >> axis & 1) == 0);
  addNote(form, "persistent blocks, with multicast when the pieces along axis " + Twine(axis) +
                    " are even");
}

PieceOrder::PieceOrder(simt::KernelOp form, Value output)
    : form(form), output(output), piece(getPiece(output)),
      builder(form.getLoc(), form.getBody().front().getTerminator()),
      fastest(std::max<size_t>(piece.size(), 2) - 2) {
  form.walk([&](ShareOp op) { share = op; });
}

void PieceOrder::chooseAxes() {
  Sharing sharing(form);
  // Along a ragged axis, what steers is whether there is a piece at all.
  for (const unsigned axis : llvm::seq<unsigned>(isRagged(output) ? 1 : 0, piece.size()))
    if ((sharing.steering >> axis & 1) != 0 && piece[axis] > 1 && !share) {
      fastest = axis;
      isUneven = true;
      grows = (sharing.ending >> axis & 1) != 0;
    }
  auto getSharedBytes = [&](unsigned axis) {
    return piece[axis] == kc::abi::whole_axis || isUneven ? 0 : sharing.getSharedBytes(axis);
  };
  for (const unsigned axis : llvm::reverse(llvm::seq(piece.size())))
    if (getSharedBytes(axis) > getSharedBytes(fastest))
      fastest = axis;
  sharing.persist(fastest, getSharedBytes(fastest) > 0);
  if (isUneven)
    addNote(form, "long pieces are paired with short ones along axis " + Twine(fastest));
}

Value PieceOrder::divide(Value &number, Value divisor) {
  const Value whole = std::exchange(number, make<arith::DivUIOp>(number, divisor));
  return make<arith::SubIOp>(whole, make<arith::MulIOp>(number, divisor));
}

Value PieceOrder::openLoop(Value total) {
  if (share)
    return openStreamingLoop(builder, share, total);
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
  // Too few to even out, they go from the longest to the shortest, back and forth over the blocks.
  constexpr int64_t fewRounds = 4;
  areFew = arith::CmpIOp::create(builder, Predicate::ult, rounds, constant(fewRounds));
  const Value mirrored = make<arith::SubIOp>(make<arith::SubIOp>(perRound, one), block);
  auto count = [&](Value place) { return choose(Predicate::ult, place, rest, one, constant(0)); };
  const Value last = ifFew(make<arith::AddIOp>(count(block), count(mirrored)), lastTurns);
  Value round = open(constant(0), make<arith::AddIOp>(make<arith::MulIOp>(rounds, two), last), one);
  const Value half = divide(round, two);
  return make<arith::AddIOp>(
      make<arith::MulIOp>(round, perRound),
      ifFew(choose(Predicate::eq, half, one, mirrored, block),
            make<arith::AddIOp>(half, choose(Predicate::eq, round, rounds, lastFirst, first))));
}

Value PieceOrder::mirrorIfOdd(Value parity, Value index, unsigned axis) {
  const Value one = constant(1);
  return choose(Predicate::eq, make<arith::AndIOp>(parity, one), one,
                make<arith::SubIOp>(make<arith::SubIOp>(counts[axis], one), index), index);
}

/// Goes back and forth across bands, so that two sets of pieces are nearly square. One is a wave,
/// which shares its operands in the L2 cache. The other is any 16 consecutive pieces: unless they
/// are clusters, such blocks land in one GPC, which merges their requests for a line and has less
/// bandwidth than they would need otherwise.
///
/// If a wave spans a band's length anyway, the bands are as narrow as such a patch. Otherwise they
/// are as wide as a wave, and go through a few of their lines at a time.
std::pair<Value, Value> PieceOrder::walkBands(Value &number, unsigned across) {
  constexpr int64_t patchPieces = 16;
  const Value count = counts[fastest], length = counts[across], one = constant(1);
  const Value area = make<arith::MulIOp>(count, length);
  const Value blocks = narrow(simt::GridDimOp::create(builder, simt::Axis::x));
  const Value isPaired =
      arith::CmpIOp::create(builder, Predicate::ne, simt::ClusterSizeOp::create(builder), one);
  const int64_t patchWidth = std::clamp<int64_t>(
      std::lround(std::sqrt(double(patchPieces) * piece[across] / piece[fastest])), 1, patchPieces);
  const Value wide =
      make<arith::MinUIOp>(constant(piece[fastest] <= piece[across] ? 16 : 8), count);
  const Value bands = make<arith::MaxUIOp>(
      make<arith::DivUIOp>(make<arith::AddIOp>(count, constant((patchWidth - 1) / 2)),
                           constant(patchWidth)),
      one);
  const Value slim =
      make<arith::AddIOp>(make<arith::DivUIOp>(make<arith::SubIOp>(count, one), bands), one);
  const Value fullWidth = arith::SelectOp::create(
      builder, isPaired, wide,
      choose(Predicate::ule, make<arith::MulIOp>(wide, length), blocks, slim, wide));
  // Those lines that are left over go singly.
  const int64_t lineBits = patchWidth > 6 ? 1 : 2;
  const Value grouped = arith::SelectOp::create(
      builder, isPaired, constant(0),
      choose(Predicate::ugt, fullWidth, slim,
             make<arith::AndIOp>(length, constant(-(1 << lineBits))), constant(0)));

  Value band = divide(number, area);
  Value inBand = divide(band, make<arith::MulIOp>(fullWidth, length));
  const Value edge = make<arith::MulIOp>(band, fullWidth);
  // As a choice between two widths, each of which has a precomputed reciprocal.
  const Value width = choose(Predicate::ult, make<arith::SubIOp>(count, edge), fullWidth,
                             make<arith::RemUIOp>(count, fullWidth), fullWidth);
  const Value shift = choose(Predicate::ult, inBand, make<arith::MulIOp>(width, grouped),
                             constant(lineBits), constant(0));
  Value group = make<arith::ShRUIOp>(inBand, shift);
  const Value inGroup = make<arith::SubIOp>(inBand, make<arith::ShLIOp>(group, shift));
  const Value along = make<arith::AddIOp>(edge, divide(group, width));
  return {along, mirrorIfOdd(band, make<arith::AddIOp>(make<arith::ShLIOp>(group, shift), inGroup),
                             across)};
}

SmallVector<Value> PieceOrder::getIndices(Value number) {
  SmallVector<Value> indices(piece.size());
  const Value one = constant(1);
  if (isUneven) {
    Value others = one;
    for (auto [axis, count] : llvm::enumerate(counts))
      others = axis == fastest ? others : make<arith::MulIOp>(others, count);
    Value remainder = divide(number, ifFew(others, counts[fastest]));
    // With an odd count, every other round goes backwards, so that two middle pieces make a pair.
    remainder = ifFew(
        remainder, mirrorIfOdd(make<arith::AndIOp>(number, counts[fastest]), remainder, fastest));
    // Many go from both ends inwards: the last, the first, the last but one.
    indices[fastest] =
        mirrorIfOdd(ifFew(constant(grows ? 1 : 0), make<arith::AddIOp>(remainder, one)),
                    ifFew(number, make<arith::ShRUIOp>(remainder, one)), fastest);
    number = ifFew(remainder, number);
  } else if (piece.size() == 1) {
    indices[0] = number;
  } else {
    const unsigned across = piece.size() - (fastest + 1 == piece.size() ? 2 : 1);
    std::tie(indices[fastest], indices[across]) = walkBands(number, across);
  }
  for (const unsigned axis : llvm::reverse(llvm::seq(piece.size())))
    if (!indices[axis])
      indices[axis] = axis == 0 ? number : divide(number, counts[axis]);
  for (Value &index : indices)
    index = arith::ExtUIOp::create(builder, builder.getI64Type(), index);
  return indices;
}

void PieceOrder::apply(size_t axes) {
  SmallVector<Operation *> work = getWork(form);
  llvm::erase(work, share);
  Value total = constant(1);
  for (const unsigned axis : llvm::seq(piece.size()))
    total = make<arith::MulIOp>(total, counts.emplace_back(countPieces(builder, output, axis)));
  SmallVector<Value> indices = getIndices(openLoop(total));
  while (indices.size() < axes)
    indices.push_back(arith::ConstantIntOp::create(builder, 0, 64));

  PlaceOp::create(builder, indices);
  for (Operation *op : work)
    op->moveBefore(builder.getInsertionBlock()->getTerminator());
  form.walk([&](IndexOp index) {
    index.replaceAllUsesWith(indices[index.getAxis()]);
    index.erase();
  });
}

/// Goes through the grid in its own order. The sums have 32 bits, since a wider division is a call,
/// and ptxas lets no product overlap anything in a kernel with one.
static void walkGrid(simt::KernelOp form) {
  Sharing sharing(form);
  if (!sharing.hasEvenLoops)
    return addNote(form, "no persistent blocks: their loops differ in length");
  sharing.persist(0, /*mayPair=*/true);
  const SmallVector<Operation *> work = getWork(form);
  SmallVector<Operation *> ids;
  form.walk([&](Operation *op) {
    if (isa<simt::BlockIdOp, simt::GridDimOp>(op))
      ids.push_back(op);
  });

  ImplicitLocOpBuilder builder(form.getLoc(), form.getBody().front().getTerminator());
  const Type narrow = builder.getI32Type();
  SmallVector<Value, 3> extents;
  for (const simt::Axis axis : {simt::Axis::x, simt::Axis::y, simt::Axis::z})
    extents.push_back(simt::WorkDimOp::create(builder, axis));
  auto advance = [&](ValueRange place, Value distance) {
    SmallVector<Value, 3> next(place);
    distance = arith::TruncIOp::create(builder, narrow, distance);
    for (const unsigned axis : llvm::seq(3U)) {
      next[axis] = arith::AddIOp::create(builder, next[axis], distance);
      if (axis == 2)
        break;
      distance = arith::DivUIOp::create(builder, next[axis], extents[axis]);
      next[axis] = arith::SubIOp::create(builder, next[axis],
                                         arith::MulIOp::create(builder, distance, extents[axis]));
    }
    return next;
  };
  const SmallVector<Value, 3> origin(3, arith::ConstantIntOp::create(builder, 0, 32));
  const SmallVector<Value, 3> first =
      advance(origin, simt::BlockIdOp::create(builder, simt::Axis::x));
  scf::WhileOp::create(
      builder, ValueRange(first).getTypes(), first,
      [&](OpBuilder &, Location, ValueRange place) {
        scf::ConditionOp::create(
            builder, arith::CmpIOp::create(builder, Predicate::ult, place[2], extents[2]), place);
      },
      [&](OpBuilder &, Location, ValueRange place) {
        for (Operation *id : ids) {
          auto block = dyn_cast<simt::BlockIdOp>(id);
          const Value own = block
                                ? place[static_cast<size_t>(block.getAxis())]
                                : extents[static_cast<size_t>(cast<simt::GridDimOp>(id).getAxis())];
          id->getResult(0).replaceAllUsesWith(widenIndex(builder, own, Element::u32));
        }
        for (Operation *op : work)
          op->moveBefore(builder.getInsertionBlock(), builder.getInsertionPoint());
        scf::YieldOp::create(builder,
                             advance(place, simt::GridDimOp::create(builder, simt::Axis::x)));
      });
}

namespace {

struct PersistPass : impl::PersistPassBase<PersistPass> {
  void runOnOperation() override {
    for (simt::KernelOp form : getTMAForms(getOperation())) {
      // Where several blocks fit on a multiprocessor, they hide each other's starts and ends.
      if (const RolePlan roles(form);
          form.getCluster() ||
          (!roles.movesRegisters && roles.consumers <= simt::warpgroupThreads &&
           !contains<ShareOp>(form)))
        continue;
      // The outputs agree in their counts, so the one with most axes speaks for all.
      Value output;
      size_t mostAxes = 0;
      for (simt::SliceOp slice : form.getOps<simt::SliceOp>()) {
        mostAxes = std::max(mostAxes, getPiece(slice).size());
        if (spansGrid(slice) && getPiece(slice).size() > (output ? getPiece(output).size() : 0))
          output = slice;
      }
      if (output) {
        PieceOrder order(form, output);
        order.chooseAxes();
        order.apply(mostAxes);
      } else if (mostAxes == 0) {
        walkGrid(form);
      }
    }
  }
};

} // namespace
} // namespace kernelc::tile
