// Under --sanitize, a run tests the prover: what it erased or believed becomes a `claim`, whose
// failure says that kernelc is at fault.

#include "Prove.h"
#include "TermEmitter.h"

#include "ClaimWriter.h"
#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;
using namespace kernelc::prover;
using Predicate = arith::CmpIPredicate;

namespace kernelc::simt {

/// What holds of a value each time that it is computed.
struct ClaimWriter::Belief {
  /// Null unless it was traced just once.
  Term term = nullptr;
  /// Nothing while it is believed never to be computed.
  std::optional<Interval> range;
  Level level = Level::Launch;
  bool mayBePoison = false;
};

static unsigned getWidth(Value value) { return value.getType().getIntOrFloatBitWidth(); }

ClaimWriter::ClaimWriter(KernelOp kernel, const Proof &proof)
    : kernel(kernel), proof(proof), builder(kernel.getLoc(), kernel.getContext()),
      mayBePoison(spreadForwards(getAllValues(kernel), llvm::IsaPred<ub::PoisonOp>)) {
  Block &entry = kernel.getBody().front();
  const SmallVector<SliceOp> slices(entry.getOps<SliceOp>());
  for (SliceOp slice : llvm::reverse(slices))
    if (slice != &entry.front())
      slice->moveBefore(&entry.front());
}

/// A value is what the prover believes only once its own overflow check has passed.
void ClaimWriter::moveAfter(Value value) {
  builder.setInsertionPointAfterValue(value);
  Operation *op = value.getDefiningOp();
  builder.setLoc(op ? op->getLoc() : value.getParentBlock()->getParentOp()->getLoc());
  if (op && !isa<CheckOp>(op) && proof.placements.lookup(op) == Placement::Kernel) {
    while (!isa<CheckOp>(op))
      op = op->getNextNode();
    builder.setInsertionPointAfter(op);
  }
}

void ClaimWriter::claim(Value holds, const Twine &what) {
  CheckOp::create(builder, holds, Fault::claim, what.str(), {});
}

void ClaimWriter::claimFunction(uint32_t number, const Twine &what, ArrayRef<Value> key,
                                ArrayRef<Value> value) {
  const Value hashedKey = hash(key);
  ClaimFunctionOp::create(builder, number, what.str(), hashedKey, hash(value));
}

Value ClaimWriter::getIteration(Operation *loop) {
  auto store = [&](Value value, Value counter) {
    StoreOp::create(builder, value, counter, ValueRange(), number(0), sizeof(int64_t));
  };
  auto load = [&](Value counter) -> Value {
    return LoadOp::create(builder, builder.getI64Type(), counter, ValueRange(), number(0),
                          sizeof(int64_t));
  };
  Value &counter = counters[loop];
  if (!counter) {
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&kernel.getBody().front());
    counter = LocalOp::create(
        builder, builder.getType<BufferType>(Memory::local, ArrayRef<int64_t>(), sizeof(int64_t)),
        "iteration", sizeof(int64_t));
    builder.setInsertionPoint(loop);
    store(number(0), counter);
    builder.setInsertionPoint(loop->getRegions().back().front().getTerminator());
    store(arith::AddIOp::create(builder, load(counter), number(1)), counter);
  }
  return load(counter);
}

SmallVector<Value> ClaimWriter::getIterations(function_ref<bool(Operation *)> isWanted) {
  SmallVector<Value> iterations;
  for (Operation *op = builder.getBlock()->getParentOp(); op != kernel; op = op->getParentOp())
    if (isa<LoopLikeOpInterface>(op) && isWanted(op))
      iterations.push_back(getIteration(op));
  return iterations;
}

Value ClaimWriter::getRank() {
  Value rank = arith::ConstantIntOp::create(builder, 0, 32);
  for (const Axis axis : {Axis::z, Axis::y, Axis::x}) {
    rank = arith::MulIOp::create(builder, rank, BlockDimOp::create(builder, axis));
    rank = arith::AddIOp::create(builder, rank, ThreadIdOp::create(builder, axis));
  }
  return rank;
}

SmallVector<Value> ClaimWriter::getGroupIds(Level level) {
  SmallVector<Value> ids;
  if (level == Level::Launch)
    return ids;
  for (const Axis axis : {Axis::z, Axis::y, Axis::x})
    ids.push_back(BlockIdOp::create(builder, axis));
  const int lanes = level == Level::Warp    ? kc::abi::warp_size
                    : level == Level::Group ? proof.groupLanes
                                            : 1;
  if (level >= Level::Warp)
    ids.push_back(arith::DivUIOp::create(builder, getRank(),
                                         arith::ConstantIntOp::create(builder, lanes, 32)));
  return ids;
}

/// Each step is a bijection, so one word has a hash of its own, and others collide only by chance.
Value ClaimWriter::hash(ArrayRef<Value> parts) {
  constexpr int64_t oddMultiplier = 0x2545F4914F6CDD1D;
  Value state = number(1);
  for (Value part : parts) {
    const unsigned width = getWidth(part);
    if (!part.getType().isInteger())
      part = arith::BitcastOp::create(builder, builder.getIntegerType(width), part);
    for (unsigned low = 0; low < width; low += 64) {
      Value word = builder.createOrFold<arith::ShRUIOp>(
          part, arith::ConstantIntOp::create(builder, part.getType(), low));
      word = TermEmitter(builder).resize(word, 64);
      state = arith::MulIOp::create(builder, arith::XOrIOp::create(builder, state, word),
                                    number(oddMultiplier));
      state =
          arith::XOrIOp::create(builder, state, arith::ShRUIOp::create(builder, state, number(29)));
    }
  }
  return state;
}

/// The number that the prover takes the bits for, as a signed integer.
Value ClaimWriter::widen(Value value) {
  if (proof.integers.isSigned(value))
    return value;
  return arith::ExtUIOp::create(builder, builder.getIntegerType(2 * getWidth(value)), value);
}

bool ClaimWriter::isEmittable(Term term) const {
  constexpr size_t maxSubterms = 64;
  size_t subterms = 0;
  bool holds = true;
  forEachSubterm(term, [&](Term inner) {
    ++subterms;
    if (inner->is(Symbol::Role::Counter))
      holds &= inner->symbol->op->isAncestor(builder.getBlock()->getParentOp());
    else if (inner->symbol)
      holds &= inner->symbol->role <= Symbol::Role::ThreadId || inner->symbol->definition;
  });
  return holds && subterms <= maxSubterms;
}

void ClaimWriter::claimValue(Value value, const Belief &belief) {
  moveAfter(value);
  TermEmitter emitter(builder, [&](Term counter) { return getIteration(counter->symbol->op); });
  auto compare = [&](Predicate predicate, Term term) {
    if (term->isCondition())
      return arith::CmpIOp::create(builder, predicate, value, emitter.emit(term));
    const Value actual = widen(value), believed = emitter.emit(term);
    const unsigned width = std::max(getWidth(actual), getWidth(believed));
    return arith::CmpIOp::create(builder, predicate, emitter.resize(actual, width),
                                 emitter.resize(believed, width));
  };
  const bool isInteger = value.getType().isInteger();
  if (isInteger && belief.term && isEmittable(belief.term))
    return claim(compare(Predicate::eq, belief.term),
                 "a value is not " + toString(belief.term) + ", as the prover took it to be");

  if (isInteger && getWidth(value) > 1 && belief.range &&
      !belief.range->contains(Interval::ofType(getWidth(value), proof.integers.isSigned(value)))) {
    const auto &[low, high] = *belief.range;
    claim(arith::AndIOp::create(builder, compare(Predicate::sge, proof.terms->number(low)),
                                compare(Predicate::sle, proof.terms->number(high))),
          "a value is not between " + toString(low) + " and " + toString(high) +
              ", as the prover took it to be");
  }
  if (belief.level == Level::Thread)
    return;
  SmallVector<Value> key = getGroupIds(belief.level);
  key.append(getIterations([](Operation *) { return true; }));
  const StringRef group = belief.level == Level::Launch  ? "launch"
                          : belief.level == Level::Block ? "block"
                          : belief.level == Level::Warp  ? "warp"
                                                         : "group";
  claimFunction(functionClaims++,
                "a value is not the same in the whole " + group + ", as the prover took it to be",
                key, value);
}

/// What arithmetic only hands on to more arithmetic is tested through the result.
static bool isWorthClaiming(Value value) {
  auto isArithmetic = [](Operation *op) {
    return op && isa<arith::ArithDialect>(op->getDialect());
  };
  Operation *op = value.getDefiningOp();
  // Until it is frozen, a shift that went too far is poison.
  if (!value.getType().isIntOrFloat() || (op && op->hasTrait<OpTrait::ConstantLike>()) ||
      (op && readsFixedParam(op)) || llvm::any_of(value.getUsers(), llvm::IsaPred<LLVM::FreezeOp>))
    return false;
  // A check that was removed is a claim of its own.
  if (value.getType().isInteger(1) && llvm::all_of(value.getUsers(), llvm::IsaPred<CheckOp>))
    return false;
  return !isArithmetic(op) || !llvm::all_of(value.getUsers(), isArithmetic);
}

void ClaimWriter::claimValues() {
  llvm::MapVector<Value, Belief> beliefs;
  for (const auto &[value, term, range] : proof.definitions) {
    auto [entry, isNew] = beliefs.try_emplace(value);
    Belief &belief = entry->second;
    belief.term = isNew ? term : nullptr;
    belief.mayBePoison |= !term || mayBePoison.contains(value);
    if (!term)
      continue;
    belief.level = std::max(belief.level, term->level);
    if (range.low <= range.high)
      belief.range = belief.range ? belief.range->join(range) : range;
  }
  beliefs.remove_if(
      [](const auto &entry) { return entry.second.mayBePoison || !isWorthClaiming(entry.first); });
  for (const auto &[value, belief] : beliefs)
    claimValue(value, belief);
}

void ClaimWriter::claimNoOverflow() {
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) {
    const auto placed = proof.placements.find(op);
    const bool isRuledOut = placed != proof.placements.end() && placed->second != Placement::Kernel;
    if (!isa<CheckOp>(op) && (isRuledOut || proof.inRange.contains(op)) &&
        !mayBePoison.contains(op->getResult(0)))
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    moveAfter(op->getResult(0));
    Value holds = createNoOverflow(builder, op, proof.integers);
    if (isa<arith::ShLIOp>(op)) {
      const Value amount = op->getOperand(1);
      const Value width = arith::ConstantIntOp::create(builder, amount.getType(), getWidth(amount));
      holds = arith::OrIOp::create(builder, holds,
                                   arith::CmpIOp::create(builder, Predicate::uge, amount, width));
    }
    claim(holds, describeOverflow(op).getValue() + ", which the prover ruled out");
  }
}

void addClaims(KernelOp kernel, const Proof &proof, ArrayRef<CheckOp> needless) {
  ClaimWriter writer(kernel, proof);
  // Each goes right after its value, so the later ones are tested first.
  writer.claimValues();
  writer.claimFacts();
  writer.claimNoOverflow();
  for (CheckOp check : needless) {
    check.setWhat("the prover removed the check of " + describeCheck(check) + ", and it fails");
    check.setFault(Fault::claim);
    check.getReportMutable().clear();
  }
  // Then a race or a divergence is the prover's fault too.
  if (!kernel.walk([](Operation *op) { return WalkResult(success(!isLeftOutOfProof(op))); })
           .wasInterrupted())
    setMark<ProvedMark>(kernel);
}

} // namespace kernelc::simt
