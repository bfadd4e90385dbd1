#include "Sums.h"

#include "../Indices.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kernelc::tile {

static std::optional<unsigned> followSum(Value sum, Block &block);

/// The result of `op` that is `sum` plus something which does not depend on it, or null.
static Value findNextSum(Value sum, Operation *op) {
  auto isUsedInside = [&](OpOperand &use) { return use.getOwner() != op; };
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    const std::optional<unsigned> result = followSum(sum, *branch.thenBlock());
    return result && branch.elseBlock() && result == followSum(sum, *branch.elseBlock())
               ? op->getResult(*result)
               : Value();
  }
  auto uses = llvm::make_filter_range(
      sum.getUses(), [&](OpOperand &use) { return op->isAncestor(use.getOwner()); });
  if (!llvm::hasSingleElement(uses) || isUsedInside(*uses.begin()))
    return nullptr;
  OpOperand &use = *uses.begin();
  const unsigned position = use.getOperandNumber();
  if (auto inner = dyn_cast<scf::ForOp>(op)) {
    const OpResult result = inner.getTiedLoopResult(&use);
    return result && followSum(inner.getTiedLoopRegionIterArg(&use), *inner.getBody()) ==
                         result.getResultNumber()
               ? Value(result)
               : Value();
  }
  if (auto map = dyn_cast<MapOp>(op)) {
    const std::optional<unsigned> result =
        followSum(map.getBody()->getArgument(position), *map.getBody());
    return result && op->getResult(*result).getType() == sum.getType() ? op->getResult(*result)
                                                                       : Value();
  }
  const bool adds = isa<arith::AddFOp, arith::AddIOp>(op) ||
                    (isa<arith::SubFOp, arith::SubIOp>(op) && position == 0) ||
                    (isa<MmaOp, LLVM::FMAOp, LLVM::FMulAddOp>(op) && position == 2);
  return adds ? op->getResult(0) : Value();
}

/// The operand of the terminator that `sum` becomes, if `block` does nothing with it but add to it.
static std::optional<unsigned> followSum(Value sum, Block &block) {
  while (sum) {
    SetVector<Operation *> users;
    for (Operation *user : sum.getUsers())
      if (Operation *outer = block.findAncestorOpInBlock(*user))
        users.insert(outer);
    if (users.size() != 1)
      return std::nullopt;
    if (const OperandRange yielded = users[0]->getOperands(); users[0] == block.getTerminator())
      return llvm::count(yielded, sum) == 1
                 ? std::optional<unsigned>(llvm::find(yielded, sum) - yielded.begin())
                 : std::nullopt;
    sum = findNextSum(sum, users[0]);
  }
  return std::nullopt;
}

static bool isAccumulator(scf::ForOp loop, unsigned number) {
  const Value sum = loop.getRegionIterArgs()[number];
  return isTile(sum) && getTileType(sum).getElementBytes() >= 4 &&
         followSum(sum, *loop.getBody()) == number;
}

/// Whether `root` leaves more behind than its results. Each block may fill its own local arrays
/// if `sparesLocals`.
static bool writes(Operation *root, bool sparesLocals) {
  const WalkResult walk = root->walk([&](Operation *op) {
    auto access = dyn_cast<simt::AccessOpInterface>(op);
    const bool isHarmless = isa<simt::LoadOp, simt::CheckOp, simt::RequireOp, simt::KeepLoopOp,
                                simt::BufferOpInterface, LoadOp, GatherOp>(op) ||
                            op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
                            isMemoryEffectFree(op) ||
                            (sparesLocals && access && !access.getBuffer().getType().isSlice());
    return WalkResult(success(isHarmless));
  });
  return walk.wasInterrupted();
}

Value countIterations(ImplicitLocOpBuilder &builder, scf::ForOp loop) {
  const Value lower = loop.getLowerBound(), upper = loop.getUpperBound();
  const Value zero = arith::ConstantIntOp::create(builder, 0, 64),
              one = arith::ConstantIntOp::create(builder, 1, 64);
  auto widen = [&](Value value) { return widenIndex(builder, value, Element::u64); };
  // Without a sign, the distance cannot overflow.
  const Value last = builder.createOrFold<arith::SubIOp>(
      widen(builder.createOrFold<arith::SubIOp>(upper, lower)), one);
  const Value count = builder.createOrFold<arith::AddIOp>(
      builder.createOrFold<arith::DivUIOp>(last, widen(loop.getStep())), one);
  const Value runs = builder.createOrFold<arith::CmpIOp>(
      loop.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt, lower, upper);
  return builder.createOrFold<arith::SelectOp>(runs, count, zero);
}

/// Computes each counter that `loop` carries from the number of the iteration, so that a block can
/// start at any.
static scf::ForOp uncarryCounters(scf::ForOp loop) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  llvm::BitVector counted(loop.getNumResults());
  for (const Counter &counter : findCounters(loop)) {
    const OpResult result = loop.getTiedLoopResult(cast<BlockArgument>(counter.argument));
    if (!result || isTile(result) || !loop.isDefinedOutsideOfLoop(counter.step))
      continue;
    auto countOn = [&](Value done) -> Value {
      if (done.getType() != result.getType())
        done = arith::TruncIOp::create(builder, result.getType(), done);
      return arith::AddIOp::create(builder, counter.start,
                                   arith::MulIOp::create(builder, done, counter.step));
    };
    builder.setInsertionPointToStart(loop.getBody());
    Value(counter.argument)
        .replaceAllUsesWith(countOn(widenIndex(
            builder,
            builder.createOrFold<arith::DivUIOp>(
                builder.createOrFold<arith::SubIOp>(loop.getInductionVar(), loop.getLowerBound()),
                loop.getStep()),
            Element::u64)));
    builder.setInsertionPoint(loop);
    if (!result.use_empty())
      Value(result).replaceAllUsesWith(countOn(countIterations(builder, loop)));
    counted.set(result.getResultNumber());
  }
  if (counted.none())
    return loop;
  SmallVector<Value> starts, results;
  for (const unsigned number : llvm::seq(loop.getNumResults()))
    if (!counted[number]) {
      starts.push_back(loop.getInitArgs()[number]);
      results.push_back(loop.getResult(number));
    }
  loop.getBody()->getTerminator()->eraseOperands(counted);
  loop.getBody()->eraseArguments([&](BlockArgument argument) {
    return argument.getArgNumber() > 0 && counted[argument.getArgNumber() - 1];
  });
  builder.setInsertionPoint(loop);
  auto plain = scf::ForOp::create(builder, loop.getLowerBound(), loop.getUpperBound(),
                                  loop.getStep(), starts, nullptr, loop.getUnsignedCmp());
  plain->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
  plain.getRegion().takeBody(loop.getRegion());
  for (auto [old, result] : llvm::zip(results, plain.getResults()))
    old.replaceAllUsesWith(result);
  loop.erase();
  return plain;
}

static auto getTileLoops(Block &block) {
  return llvm::make_filter_range(block.getOps<scf::ForOp>(), [](scf::ForOp loop) {
    return llvm::any_of(loop.getResults(), isTile);
  });
}

/// What follows an early return at the end of `block`, or null. All the blocks of a run agree on
/// that, since nothing has been written.
static Block *getRest(Block &block) {
  auto branch = dyn_cast_or_null<scf::IfOp>(block.getTerminator()->getPrevNode());
  if (!branch || branch.getNumResults() > 0)
    return nullptr;
  auto isIdle = [](Block *side) { return !side || side->without_terminator().empty(); };
  return isIdle(branch.elseBlock())   ? branch.thenBlock()
         : isIdle(branch.thenBlock()) ? branch.elseBlock()
                                      : nullptr;
}

SummingLoop SummingLoop::find(simt::KernelOp kernel, StringRef &obstacle) {
  auto refuse = [&](StringRef why) {
    obstacle = why;
    return SummingLoop();
  };
  Block *block = &kernel.getBody().front();
  while (getTileLoops(*block).empty() && getRest(*block))
    block = getRest(*block);
  auto loops = getTileLoops(*block);
  if (!llvm::hasSingleElement(loops))
    return refuse(
        "it needs exactly one counted loop over tiles that is in no branch or other loop");
  if (getConstantIntValue((*loops.begin()).getStep()).value_or(0) <= 0)
    return refuse("its loop's step is no constant");
  SummingLoop found;
  scf::ForOp loop = found.loop = uncarryCounters(*loops.begin());
  if (!llvm::all_of(llvm::seq(loop.getNumResults()),
                    [&](unsigned number) { return isAccumulator(loop, number); }))
    return refuse(
        "its loop carries something else than tiles of 32 or 64 bits that it only adds to");
  bool hasWritten = writes(loop, /*sparesLocals=*/false);
  for (Operation *outer = loop; outer != kernel; outer = outer->getParentOp())
    for (Operation &op : llvm::make_range(outer->getBlock()->begin(), outer->getIterator()))
      hasWritten |= writes(&op, /*sparesLocals=*/true);
  return hasWritten ? refuse("it writes before its loop has ended") : found;
}

void SummingLoop::restrict(ImplicitLocOpBuilder &builder, Value count, Value first, Value end,
                           Value startsSums) {
  const Value lower = loop.getLowerBound(), upper = loop.getUpperBound();
  auto ifRuns = [&](Value iteration, Value then, Value otherwise) -> Value {
    return arith::SelectOp::create(
        builder, arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, iteration, count), then,
        otherwise);
  };
  auto getCounter = [&](Value iteration) -> Value {
    const Value narrow = lower.getType().isInteger(64)
                             ? iteration
                             : arith::TruncIOp::create(builder, lower.getType(), iteration);
    return builder.createOrFold<arith::AddIOp>(
        lower, builder.createOrFold<arith::MulIOp>(narrow, loop.getStep()));
  };
  // The counter's value past the last iteration might wrap.
  const Value last = ifRuns(end, getCounter(end), upper);
  // Even an empty share starts at a step, so that the counter's alignment stays known.
  loop.setLowerBound(ifRuns(first, getCounter(first), lower));
  loop.setUpperBound(ifRuns(first, last, lower));
  for (OpOperand &start : loop.getInitArgsMutable()) {
    if (isZero(start.get()))
      continue;
    const TileType type = getTileType(start.get());
    start.set(createMap(builder, type, start.get(), [&](ValueRange element) -> Value {
      return arith::SelectOp::create(
          builder, startsSums, element[0],
          arith::ConstantOp::create(builder, builder.getZeroAttr(type.getScalarType())));
    }));
  }
}

void SummingLoop::finishAfter(ArrayRef<Operation *> joins, Value finishes) {
  auto partials = loop.getResults().begin();
  for (Operation *join : joins)
    for (const Value total : join->getResults())
      (*partials++).replaceAllUsesExcept(total, join);
  auto rest = getWork(*loop->getBlock());
  rest.erase(rest.begin(), std::next(llvm::find(rest, joins.back())));
  OpBuilder builder(loop->getBlock()->getTerminator());
  auto branch = scf::IfOp::create(builder, loop.getLoc(), finishes);
  for (Operation *op : rest)
    op->moveBefore(branch.thenYield());
}

void noteUnsplit(simt::KernelOp kernel, StringRef obstacle) {
  addNote(kernel, "is not split among blocks, as " + obstacle, kernel.getLoc());
}

} // namespace kernelc::tile
