#include "Overflow.h"

#include "Trace.h"

#include "kernelc/Analysis/Prover/Prover.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace kernelc::prover {

bool isSignedArithmetic(Operation *op) {
  return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) &&
         cast<arith::ArithIntegerOverflowFlagsInterface>(op).hasNoSignedWrap();
}

bool readsAsSigned(OpOperand &operand, const DenseSet<Value> &unsignedValues) {
  Operation *op = operand.getOwner();
  if (isSignedArithmetic(op))
    return true;
  if (!matchPattern(operand.get(), m_Constant()))
    return !unsignedValues.contains(operand.get());
  // An unsigned `n - 1` arrives as an addition of -1.
  return !unsignedValues.contains(op->getResult(0)) ||
         (isa<arith::AddIOp>(op) && operand.getOperandNumber() == 1);
}

Operation *getFrozenShift(Operation *op) {
  Operation *shift = isa<LLVM::FreezeOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr;
  return isa_and_nonnull<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(shift) &&
                 shift->getResult(0).getType().isInteger()
             ? shift
             : nullptr;
}

bool isAtomicAddition(Operation *op) {
  auto update = dyn_cast<simt::AtomicUpdateOp>(op);
  return update && update.getKind() == LLVM::AtomicBinOp::add && update.getType().isInteger();
}

void markAsHashing(Operation *op) { simt::setMark<simt::WrapsMark>(op); }

bool isHashing(Operation *op) {
  if (simt::hasMark<simt::WrapsMark>(op))
    return true;
  APInt factor;
  return isa<arith::MulIOp>(op) && matchPattern(op->getOperand(1), m_ConstantInt(&factor)) &&
         factor[0] && factor.getActiveBits() > factor.getBitWidth() * 3 / 4 &&
         factor.getSignificantBits() > 16;
}

DependenceClosure findRelevantValues(simt::KernelOp kernel) {
  const bool isCuda = kernel.isCuda();
  DependenceClosure relevant;
  kernel.walk([&](Operation *op) {
    auto access = dyn_cast<simt::AccessOpInterface>(op);
    if (isa<simt::CheckOp>(op) || simt::hasMark<simt::ComparedMark>(op))
      relevant.add(op);
    if (access ? isCuda && access.getBuffer().getType().isReadOnly() : !simt::isCollective(op))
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
  // What is written to a counter, or to a cell that may be broadcast, can come back as an index.
  DenseSet<Value> buffers;
  for (size_t next = 0; next < relevant.getOps().size(); ++next) {
    auto access = dyn_cast<simt::AccessOpInterface>(relevant.getOps()[next]);
    if (!access || access.getBuffer().getType().isReadOnly())
      continue;
    const bool isBroadcast =
        isa<simt::LoadOp>(access) &&
        access.getBuffer().getType().getMemory() == simt::Memory::shared &&
        llvm::all_of(access.getIndices(), [](Value v) { return matchPattern(v, m_Constant()); });
    if (!(isBroadcast || isAtomicAddition(access)) || !buffers.insert(access.getBuffer()).second)
      continue;
    for (Operation *user : access.getBuffer().getUsers()) {
      if (isAtomicAddition(user))
        relevant.add(user->getResult(0));
      else if (isa<simt::StoreOp, simt::AtomicStoreOp, simt::AtomicUpdateOp>(user) &&
               user->getOperand(0).getType().isInteger())
        relevant.add(user);
    }
  }
  return relevant;
}

/// The values that control flow passes to `value`.
static SmallVector<Value, 2> getIncoming(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *owner = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  const unsigned number =
      argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  if (auto branch = dyn_cast<scf::IfOp>(owner))
    return {branch.thenYield().getOperand(number), branch.elseYield().getOperand(number)};
  if (auto loop = dyn_cast<scf::ForOp>(owner)) {
    if (value == loop.getInductionVar())
      return {loop.getLowerBound()};
    const unsigned carried = argument ? number - 1 : number;
    return {loop.getInitArgs()[carried], loop.getYieldedValues()[carried]};
  }
  if (auto loop = dyn_cast<scf::WhileOp>(owner)) {
    if (argument && argument.getOwner() == loop.getBeforeBody())
      return {loop.getInits()[number], loop.getYieldOp().getOperand(number)};
    return {loop.getConditionOp().getArgs()[number]};
  }
  if (auto select = dyn_cast<arith::SelectOp>(owner))
    return {select.getTrueValue(), select.getFalseValue()};
  return isa<LLVM::FreezeOp>(owner) ? SmallVector<Value, 2>{owner->getOperand(0)}
                                    : SmallVector<Value, 2>();
}

/// The values from which `value` is computed, short of memory.
static SmallVector<Value, 2> getSources(Value value) {
  SmallVector<Value, 2> sources = getIncoming(value);
  Operation *op = value.getDefiningOp();
  if (sources.empty() && op && isMemoryEffectFree(op))
    llvm::append_range(sources, op->getOperands());
  return sources;
}

static SmallVector<Value> getValues(simt::KernelOp kernel) {
  SmallVector<Value> values;
  kernel.walk<WalkOrder::PreOrder>([&](Block *block) {
    llvm::append_range(values, block->getArguments());
    for (Operation &op : *block)
      llvm::append_range(values, op.getResults());
  });
  return values;
}

/// True for an op that reads its operands as signed, false as unsigned.
static std::optional<bool> getSignedness(Operation *op) {
  if (auto compare = dyn_cast<arith::CmpIOp>(op);
      compare && compare.getPredicate() > arith::CmpIPredicate::ne)
    return compare.getPredicate() <= arith::CmpIPredicate::sge;
  if (isSignedArithmetic(op) || isa<arith::ExtSIOp, arith::DivSIOp, arith::RemSIOp, arith::ShRSIOp,
                                    arith::MinSIOp, arith::MaxSIOp, arith::SIToFPOp>(op))
    return true;
  if (isa<arith::ExtUIOp, arith::DivUIOp, arith::RemUIOp, arith::ShRUIOp, arith::MinUIOp,
          arith::MaxUIOp, arith::UIToFPOp>(op))
    return false;
  return std::nullopt;
}

/// The IR has forgotten the C++ types. Values that meet in arithmetic had one type, which their
/// uses betray. 64-bit values count as signed, since no position reaches 2^63.
void OverflowPolicy::findUnsignedValues(simt::KernelOp kernel) {
  auto hasNoSign = [](Value value) {
    return matchPattern(value, m_Constant()) ||
           isa_and_nonnull<simt::ThreadIdOp, simt::BlockDimOp, arith::ExtUIOp, arith::RemUIOp>(
               value.getDefiningOp());
  };
  const SmallVector<Value> values = getValues(kernel);
  DenseMap<Value, unsigned> numbers;
  llvm::EquivalenceClasses<unsigned> types;
  for (const auto [number, value] : llvm::enumerate(values))
    types.insert(numbers[value] = number);
  for (const Value value : values) {
    SmallVector<Value, 2> sources = getIncoming(value);
    Operation *op = value.getDefiningOp();
    if (isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::AndIOp, arith::OrIOp,
                        arith::XOrIOp>(op))
      llvm::append_range(sources, op->getOperands());
    else if (isa_and_nonnull<arith::ShLIOp, arith::ShRUIOp, arith::DivUIOp>(op))
      sources.push_back(op->getOperand(0));
    // A counter has one point at which it overflows, so all its additions are read alike.
    if (op && isAtomicAddition(op))
      for (Operation *user : cast<simt::AtomicUpdateOp>(op).getBuffer().getUsers())
        if (isAtomicAddition(user) && user->getResult(0).getType() == value.getType())
          sources.push_back(user->getResult(0));
    // C++ converts a signed result without a trace.
    for (const Value source : sources)
      if (!hasNoSign(source) &&
          (!source.getDefiningOp() || getSignedness(source.getDefiningOp()) != true))
        types.unionSets(numbers[value], numbers[source]);
  }
  DenseSet<unsigned> readAs[2];
  kernel.walk([&](Operation *op) {
    const std::optional<bool> isSigned = getSignedness(op);
    if (!isSigned)
      return;
    for (const Value operand : op->getOperands())
      if (!hasNoSign(operand))
        readAs[*isSigned].insert(types.getLeaderValue(numbers[operand]));
    if (op->getResult(0).getType() == op->getOperand(0).getType())
      readAs[*isSigned].insert(types.getLeaderValue(numbers[op->getResult(0)]));
  });
  for (const Value value : values) {
    const unsigned type = types.getLeaderValue(numbers[value]);
    if (value.getType().isInteger() && value.getType().getIntOrFloatBitWidth() < 64 &&
        readAs[0].contains(type) && !readAs[1].contains(type))
      unsignedValues.insert(value);
  }
  // A counter cannot wrap in the sense of its loop's own comparison.
  kernel.walk([&](scf::ForOp loop) {
    if (loop.getUnsignedCmp())
      unsignedValues.insert(loop.getInductionVar());
    else
      unsignedValues.erase(loop.getInductionVar());
  });
}

/// The values that are computed from one that `isSeed` accepts, and those too.
static DenseSet<Value> spreadForwards(ArrayRef<Value> values,
                                      function_ref<bool(Operation *)> isSeed) {
  DenseSet<Value> found;
  DenseMap<Value, SmallVector<Value, 2>> users;
  SmallVector<Value> worklist;
  for (const Value value : values) {
    for (const Value source : getSources(value))
      users[source].push_back(value);
    if (value.getDefiningOp() && isSeed(value.getDefiningOp()))
      worklist.push_back(value);
  }
  while (!worklist.empty())
    if (const Value value = worklist.pop_back_val(); found.insert(value).second)
      llvm::append_range(worklist, users.lookup(value));
  return found;
}

static DenseSet<Value> spreadBackwards(SmallVector<Value> worklist,
                                       function_ref<bool(Value)> passes) {
  DenseSet<Value> found;
  while (!worklist.empty())
    if (const Value value = worklist.pop_back_val(); found.insert(value).second && passes(value))
      llvm::append_range(worklist, getSources(value));
  return found;
}

static bool yieldsData(Operation *op) {
  if (auto load = dyn_cast<simt::LoadOp>(op))
    return load.getBuffer().getType().getMemory() != simt::Memory::param;
  return (op->getNumRegions() == 0 && !isMemoryEffectFree(op)) ||
         isa<arith::FPToSIOp, arith::FPToUIOp>(op);
}

static bool mayScramble(Operation *op) {
  APInt factor;
  return isa<arith::XOrIOp>(op) ||
         (isa<arith::MulIOp>(op) &&
          (!isSignedArithmetic(op) || (matchPattern(op->getOperand(1), m_ConstantInt(&factor)) &&
                                       !factor.isPowerOf2() && factor.getSignificantBits() > 16)));
}

void OverflowPolicy::findPositions(simt::KernelOp kernel) {
  SmallVector<Value> indices, tests, loopTests;
  kernel.walk([&](Operation *op) {
    if (auto access = dyn_cast<simt::AccessOpInterface>(op)) {
      llvm::append_range(indices, access.getIndices());
      indices.push_back(access.getOffset());
    } else if (auto check = dyn_cast<simt::CheckOp>(op); check && !check.getReport().empty()) {
      indices.push_back(check.getReport()[0]);
    } else if (isa<scf::IfOp>(op)) {
      tests.push_back(op->getOperand(0));
    } else if (isa<scf::ConditionOp>(op)) {
      loopTests.push_back(op->getOperand(0));
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      loopTests.push_back(loop.getUpperBound());
    }
  });
  auto always = [](Value) { return true; };
  const DenseSet<Value> direct = spreadBackwards(indices, [&](Value value) {
    // `unsigned char(x)` is meant to wrap, and so may anything before it.
    return isSigned(value) && value.getType().isInteger() &&
           value.getType().getIntOrFloatBitWidth() >= 32 &&
           (!getIncoming(value).empty() ||
            isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp,
                            arith::ExtSIOp, arith::TruncIOp>(value.getDefiningOp()));
  });
  llvm::append_range(indices, loopTests);
  const DenseSet<Value> indirect = spreadBackwards(indices, always),
                        tested = spreadBackwards(tests, always);
  const SmallVector<Value> values = getValues(kernel);
  const DenseSet<Value> data = spreadForwards(values, yieldsData),
                        hashes = spreadForwards(values, mayScramble),
                        positions = spreadForwards(
                            values,
                            llvm::IsaPred<simt::BlockIdOp, simt::GridDimOp, simt::ExtentOp>);

  for (const Value value : values) {
    Operation *op = value.getDefiningOp();
    if (!op || !value.getType().isInteger())
      continue;
    if (Operation *shift = getFrozenShift(op);
        shift && indirect.contains(value) && !data.contains(shift->getOperand(1)))
      ruledOut.insert(op);
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp, arith::TruncIOp>(op) ||
        !isSigned(value) || value.getType().getIntOrFloatBitWidth() < 32 || data.contains(value))
      continue;
    const bool isPlain =
        !hashes.contains(value) &&
        (isSignedArithmetic(op) || (isa<arith::TruncIOp>(op) && positions.contains(value)));
    if (direct.contains(value) ||
        (isPlain &&
         (indirect.contains(value) || (tested.contains(value) && !isa<arith::MulIOp>(op)))))
      ruledOut.insert(op);
  }
}

/// CUDA's ids are unsigned, and so is most arithmetic on them. Read as signed, `threadIdx.x - 1` is
/// exact without wrapping, and only numbers from 2^31 on are assumed away.
void OverflowPolicy::assumePositions(simt::KernelOp kernel) {
  SmallVector<Value> indices, tests;
  kernel.walk([&](Operation *op) {
    if (auto access = dyn_cast<simt::AccessOpInterface>(op)) {
      llvm::append_range(indices, access.getIndices());
      indices.push_back(access.getOffset());
    } else if (isa<scf::IfOp, scf::ConditionOp, simt::CheckOp, simt::RequireOp>(op)) {
      tests.push_back(op->getOperand(0));
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      llvm::append_values(tests, loop.getLowerBound(), loop.getUpperBound());
    }
  });
  auto isWide = [](Value value) {
    return value.getType().isInteger() && value.getType().getIntOrFloatBitWidth() >= 32;
  };
  auto isRing =
      llvm::IsaPred<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp, arith::TruncIOp>;
  const DenseSet<Value> direct = spreadBackwards(indices, [&](Value value) {
    Operation *op = value.getDefiningOp();
    return isWide(value) &&
           (!getIncoming(value).empty() ||
            (op && (isRing(op) || isa<arith::ExtSIOp, arith::ExtUIOp, arith::ShRSIOp>(op))));
  });
  llvm::append_range(indices, tests);
  const DenseSet<Value> indirect = spreadBackwards(indices, [](Value value) {
    return !isa_and_nonnull<LLVM::CtPopOp, simt::MathOp>(value.getDefiningOp());
  });
  const SmallVector<Value> values = getValues(kernel);
  const DenseSet<Value> data = spreadForwards(values, yieldsData),
                        hashes = spreadForwards(values, isHashing);

  for (const Value value : llvm::make_filter_range(values, isWide)) {
    unsignedValues.erase(value);
    Operation *op = value.getDefiningOp();
    if (!op || hashes.contains(value))
      continue;
    if (Operation *shift = getFrozenShift(op);
        shift && indirect.contains(value) && !data.contains(shift->getOperand(1)))
      ruledOut.insert(op);
    if (isRing(op) &&
        (direct.contains(value) ||
         (indirect.contains(value) && !data.contains(value) && !isa<arith::ShLIOp>(op))))
      ruledOut.insert(op);
  }
  kernel.walk([&](scf::ForOp loop) {
    if (loop.getUnsignedCmp())
      unsignedValues.insert(loop.getInductionVar());
  });
}

OverflowPolicy::OverflowPolicy(simt::KernelOp kernel) {
  findUnsignedValues(kernel);
  if (kernel.isCuda())
    assumePositions(kernel);
  else
    findPositions(kernel);
}

void OverflowPolicy::ruleOut(Operation *site) {
  ruledOut.insert(site);
  // Any addition could wrap the counter.
  if (isAtomicAddition(site))
    for (Operation *user : cast<simt::AtomicUpdateOp>(site).getBuffer().getUsers())
      if (isAtomicAddition(user))
        ruledOut.insert(user);
}

} // namespace kernelc::prover
