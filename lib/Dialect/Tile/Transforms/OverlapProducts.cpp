#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Tile/IR/Hopper.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_OVERLAPPRODUCTSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

static ResultRange await(ImplicitLocOpBuilder &builder, size_t pending, ValueRange sums) {
  return AwaitOp::create(builder, sums.getTypes(), pending, sums).getResults();
}

namespace {
/// A value that a loop carries: at the start of its body, at the end, and after the loop.
struct Carried {
  Value argument, yielded, result;
};
} // namespace

/// Those that only the body looks at.
static SmallVector<Carried> findCarried(Operation *loop) {
  SmallVector<Carried> carried;
  if (auto counted = dyn_cast<scf::ForOp>(loop)) {
    for (auto [argument, yielded, result] :
         llvm::zip(counted.getRegionIterArgs(), counted.getYieldedValues(), loop->getResults()))
      carried.push_back({argument, yielded, result});
    return carried;
  }
  auto general = cast<scf::WhileOp>(loop);
  for (auto [passed, argument, result] : llvm::zip(general.getConditionOp().getArgs(),
                                                   general.getAfterArguments(), loop->getResults()))
    if (auto tested = dyn_cast<BlockArgument>(passed);
        tested && tested.getOwner() == general.getBeforeBody() && tested.hasOneUse())
      carried.push_back({argument, general.getYieldOp().getOperand(tested.getArgNumber()), result});
  return carried;
}

/// Adds a branch on whether `loop` has any turn, which replaces it. Leaves the builder in the empty
/// block for when it has.
static void branchOnEntry(ImplicitLocOpBuilder &builder, Operation *loop) {
  builder.setInsertionPoint(loop);
  Value runs;
  SmallVector<Value> otherwise;
  if (auto counted = dyn_cast<scf::ForOp>(loop)) {
    runs = arith::CmpIOp::create(
        builder, counted.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt,
        counted.getLowerBound(), counted.getUpperBound());
    otherwise = counted.getInitArgs();
  } else {
    auto general = cast<scf::WhileOp>(loop);
    IRMapping first;
    first.map(general.getBeforeArguments(), general.getInits());
    for (Operation &op : general.getBeforeBody()->without_terminator())
      builder.clone(op, first);
    runs = first.lookupOrDefault(general.getConditionOp().getCondition());
    for (const Value passed : general.getConditionOp().getArgs())
      otherwise.push_back(first.lookupOrDefault(passed));
  }
  auto branch = scf::IfOp::create(builder, loop->getResultTypes(), runs, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  loop->replaceAllUsesWith(branch);
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, otherwise);
  builder.setInsertionPointToStart(branch.thenBlock());
}

/// Legal if nothing but the next product ever looks at a sum, and no operand is in registers, which
/// the next turn would overwrite.
static bool keepInFlight(Operation *loop, ArrayRef<MmaOp> products) {
  SmallVector<Value> sums;
  size_t chained = 0;
  for (auto [argument, yielded, result] : findCarried(loop)) {
    Value sum = argument;
    for (; sum.hasOneUse(); ++chained) {
      auto mma = dyn_cast<MmaOp>(*sum.user_begin());
      if (!mma || mma.getSum() != sum || !isReadInPlace(mma, /*isLeft=*/true))
        break;
      sum = mma;
    }
    if (sum == argument)
      continue;
    if (sum != yielded || !sum.hasOneUse())
      return false;
    sums.push_back(result);
  }
  auto general = dyn_cast<scf::WhileOp>(loop);
  if (chained != products.size() ||
      (general && !llvm::all_of(general.getBeforeBody()->without_terminator(),
                                [](Operation &op) { return isMemoryEffectFree(&op); })))
    return false;

  for (MmaOp mma : products)
    mma.setAsync(true);
  ImplicitLocOpBuilder builder(loop->getLoc(), loop->getContext());
  builder.setInsertionPointAfter(products.back());
  await(builder, products.size(), {});
  // If the wait also followed the path without a turn, ptxas would take the sums' first values for
  // writes to a product in flight.
  branchOnEntry(builder, loop);
  loop->remove();
  builder.insert(loop);
  SmallVector<Value> results(loop->getResults());
  for (auto [sum, done] : llvm::zip(sums, await(builder, 0, sums)))
    results[cast<OpResult>(sum).getResultNumber()] = done;
  scf::YieldOp::create(builder, results);
  return true;
}

namespace {

/// Splits a loop's body into a head, and a tail that ends in the late product. The tail is all that
/// reads that product's sum, so the next turn's head may go before it.
class Skewer {
public:
  Skewer(scf::ForOp loop, MmaOp early, MmaOp late)
      : loop(loop), early(early), late(late),
        threads(loop->getParentOfType<simt::KernelOp>().getBlockThreads().value_or(1)) {}

  bool findTail();
  bool fitsRegisters();
  void rewrite();

private:
  bool isInside(Value value) { return value.getParentBlock() == loop.getBody(); }
  /// What a turn leaves: the loop's own values, with `sum` for the late one, then `handedOn`.
  SmallVector<Value> getState(const IRMapping &head, Value sum);
  IRMapping enter(Value counter, ValueRange state);
  MmaOp emitTail(ImplicitLocOpBuilder &builder, ValueRange state);
  SmallVector<Value> emitOverlapped(ImplicitLocOpBuilder &builder, Value counter, ValueRange state);

  scf::ForOp loop;
  MmaOp early, late;
  int64_t threads;
  /// Of the late sum, among the values that the loop carries.
  unsigned position = 0;
  DenseSet<Operation *> tail;
  /// What the tail needs of the head.
  SetVector<Value> handedOn;
};

} // namespace

bool Skewer::findTail() {
  DependenceClosure sources;
  sources.add(late.getA());
  if (!sources.contains(early.getResult()) || !late->hasOneUse() ||
      *late->user_begin() != loop.getBody()->getTerminator() ||
      (!isReadInPlace(early, /*isLeft=*/true) && isInside(early.getA())))
    return false;
  position = late->use_begin()->getOperandNumber();

  const Value sum = loop.getRegionIterArg(position);
  for (SmallVector<Value> worklist{sum}; !worklist.empty();) {
    for (OpOperand &use : worklist.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      const bool isMap =
          isa<MapOp>(user) && user->getParentOp() == loop && isMemoryEffectFree(user);
      if (!isMap && &use != &late.getSumMutable())
        return false;
      if (tail.insert(user).second && isMap)
        llvm::append_range(worklist, user->getResults());
    }
  }
  if (!tail.contains(late))
    return false;
  // A tile that the loop carried would leave shared memory, so its load must move too.
  for (Value operand = late.getB(); isInside(operand);) {
    if (!operand.hasOneUse())
      return false;
    tail.insert(operand.getDefiningOp());
    if (!isView(operand.getDefiningOp()))
      break;
    operand = operand.getDefiningOp()->getOperand(0);
  }

  for (Operation &op : *loop.getBody())
    if (tail.contains(&op))
      op.walk([&](Operation *inner) {
        for (const Value operand : inner->getOperands())
          if (isInside(operand) && operand != sum && !tail.contains(operand.getDefiningOp()))
            handedOn.insert(operand);
      });
  return true;
}

bool Skewer::fitsRegisters() {
  auto getRegisters = [&](Value tile) { return getTileType(tile).getBytes() / 4 / threads; };
  constexpr int64_t forScalars = 28;
  int64_t needed = forScalars + getRegisters(early) + getRegisters(late);
  for (const Value value : handedOn)
    needed += isa<TileType>(value.getType()) ? getRegisters(value) : 0;
  if (!isReadInPlace(early, /*isLeft=*/true))
    needed += getRegisters(early.getA());
  return needed <= RegisterShares(threads, 1).consumer;
}

SmallVector<Value> Skewer::getState(const IRMapping &head, Value sum) {
  SmallVector<Value> state(loop.getYieldedValues());
  llvm::append_range(state, handedOn);
  for (Value &value : state)
    value = head.lookupOrDefault(value);
  state[position] = sum;
  return state;
}

IRMapping Skewer::enter(Value counter, ValueRange state) {
  IRMapping head;
  head.map(loop.getInductionVar(), counter);
  head.map(loop.getRegionIterArgs(), state.take_front(loop.getNumResults()));
  return head;
}

MmaOp Skewer::emitTail(ImplicitLocOpBuilder &builder, ValueRange state) {
  IRMapping mapping;
  mapping.map(loop.getRegionIterArg(position), state[position]);
  mapping.map(handedOn, state.drop_front(loop.getNumResults()));
  for (Operation &op : *loop.getBody())
    if (tail.contains(&op))
      builder.clone(op, mapping);
  return mapping.lookup(late.getResult()).getDefiningOp<MmaOp>();
}

SmallVector<Value> Skewer::emitOverlapped(ImplicitLocOpBuilder &builder, Value counter,
                                          ValueRange state) {
  const bool takesTurns = threads > simt::warpgroupThreads;
  IRMapping head = enter(counter, state);
  MmaOp inFlight;
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (tail.contains(&op))
      continue;
    if (&op == early && takesTurns)
      TurnOp::create(builder, /*ends=*/false);
    Operation *copy = builder.clone(op, head);
    if (&op != early)
      continue;
    cast<MmaOp>(copy).setAsync(true);
    inFlight = emitTail(builder, state);
    inFlight.setAsync(true);
    if (takesTurns)
      TurnOp::create(builder, /*ends=*/true);
    head.map(early.getResult(), await(builder, 1, copy->getResults()).front());
  }
  const Value sum = await(builder, 0, inFlight.getResult()).front();
  // A narrow product is done by the time that the work gets going, which is then better off mixed
  // with what follows the wait.
  constexpr int64_t narrowColumns = 64;
  if (late.getType().getShape().back() > narrowColumns)
    simt::setMark<simt::PinnedMark>(sum.getDefiningOp());
  // The next left operand takes the registers from which the product in flight reads its own.
  auto conversion = head.lookupOrDefault(late.getA()).getDefiningOp<MapOp>();
  if (conversion && conversion->getBlock() == inFlight->getBlock() && conversion->use_empty() &&
      isMemoryEffectFree(conversion))
    conversion->moveAfter(sum.getDefiningOp());
  return getState(head, sum);
}

void Skewer::rewrite() {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  branchOnEntry(builder, loop);
  IRMapping first = enter(loop.getLowerBound(), loop.getInitArgs());
  for (Operation &op : loop.getBody()->without_terminator())
    if (!tail.contains(&op))
      builder.clone(op, first);
  auto rest = scf::ForOp::create(
      builder, arith::AddIOp::create(builder, loop.getLowerBound(), loop.getStep()),
      loop.getUpperBound(), loop.getStep(), getState(first, loop.getInitArgs()[position]),
      [&](OpBuilder &, Location, Value counter, ValueRange state) {
        scf::YieldOp::create(builder, emitOverlapped(builder, counter, state));
      },
      loop.getUnsignedCmp());
  SmallVector<Value> results(rest.getResults().take_front(loop.getNumResults()));
  results[position] = emitTail(builder, rest.getResults());
  scf::YieldOp::create(builder, results);
  loop.erase();
}

static void overlap(Operation *loop) {
  if (!isa<scf::ForOp, scf::WhileOp>(loop))
    return;
  auto form = loop->getParentOfType<simt::KernelOp>();
  SmallVector<MmaOp> products;
  loop->walk([&](MmaOp mma) { products.push_back(mma); });
  if (products.empty() || llvm::any_of(products, [&](MmaOp mma) {
        return mma->getParentRegion() != &loop->getRegions().back() || !mma.getWarpgroups() ||
               addsApart(mma) || !isReadInPlace(mma, /*isLeft=*/false);
      }))
    return;
  if (keepInFlight(loop, products))
    return addNote(form, "products stay in flight from one turn of a loop to the next");
  auto counted = dyn_cast<scf::ForOp>(loop);
  if (!counted || products.size() != 2)
    return;
  Skewer skewer(counted, products.front(), products.back());
  if (!skewer.findTail())
    return;
  if (!skewer.fitsRegisters())
    return addNote(form, "no overlap of two products: their sums do not fit in registers together");
  skewer.rewrite();
  addNote(form, "the work between two products overlaps the second");
}

namespace {

struct OverlapProductsPass : impl::OverlapProductsPassBase<OverlapProductsPass> {
  void runOnOperation() override {
    for (simt::KernelOp form : getHopperForms(getOperation()))
      form.walk(overlap);
  }
};

} // namespace
} // namespace kernelc::tile
