#include "Search/Integers.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace kernelc::prover {

void markAsHashing(Operation *op) { simt::setMark<simt::WrapsMark>(op); }

/// Whether `op` is the first half of `x << n >> n`, which is there to drop the high bits.
static bool extendsSign(Operation *op) {
  return isa_and_nonnull<arith::ShLIOp>(op) && llvm::all_of(op->getUsers(), [&](Operation *user) {
           return isa<arith::ShRSIOp>(user) && user->getOperand(1) == op->getOperand(1);
         });
}

bool isHashing(Operation *op) {
  if (simt::hasMark<simt::WrapsMark>(op) || extendsSign(op))
    return true;
  APInt factor;
  return isa<arith::MulIOp>(op) && matchPattern(op->getOperand(1), m_ConstantInt(&factor)) &&
         factor[0] && factor.getActiveBits() > factor.getBitWidth() * 3 / 4 &&
         factor.getSignificantBits() > 16;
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
static void findUnsignedValues(simt::KernelOp kernel, IntegerModel &integers) {
  auto hasNoSign = [](Value value) {
    return matchPattern(value, m_Constant()) ||
           isa_and_nonnull<simt::ThreadIdOp, simt::BlockDimOp, arith::ExtUIOp, arith::RemUIOp>(
               value.getDefiningOp());
  };
  const SmallVector<Value> values = getAllValues(kernel);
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
    else if (isa_and_nonnull<arith::ShLIOp, arith::ShRUIOp, arith::DivUIOp, simt::ShuffleOp,
                             simt::PrefixSumOp>(op))
      sources.push_back(op->getOperand(0));
    // A shared array hands values from one thread to another, as a shuffle does.
    if (auto load = dyn_cast_or_null<simt::LoadOp>(op);
        load && load.getBuffer().getType().getMemory() == simt::Memory::shared)
      for (Operation *user : load.getBuffer().getUsers())
        if (auto store = dyn_cast<simt::StoreOp>(user);
            store && store.getValue().getType() == value.getType() && value.getType().isInteger())
          sources.push_back(store.getValue());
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
      integers.unsignedValues.insert(value);
  }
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

static void findPositions(simt::KernelOp kernel, IntegerModel &integers) {
  SmallVector<Value> indices, tests, loopTests;
  kernel.walk([&](Operation *op) {
    if (auto access = dyn_cast<simt::AccessOpInterface>(op)) {
      llvm::append_range(indices, access.getIndices());
      indices.push_back(access.getOffset());
    } else if (auto check = dyn_cast<simt::CheckOp>(op); check && !check.getReport().empty()) {
      indices.push_back(check.getReport()[0]);
    } else if (isa<simt::CopyProgressOp, simt::RingProgressOp>(op)) {
      llvm::append_range(indices, op->getOperands());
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
    return !extendsSign(value.getDefiningOp()) && integers.isSigned(value) &&
           value.getType().isInteger() && value.getType().getIntOrFloatBitWidth() >= 32 &&
           value.getType().getIntOrFloatBitWidth() <= 64 &&
           (!getIncoming(value).empty() ||
            isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp,
                            arith::ExtSIOp, arith::TruncIOp>(value.getDefiningOp()));
  });
  llvm::append_range(indices, loopTests);
  const DenseSet<Value> indirect = spreadBackwards(indices, always),
                        tested = spreadBackwards(tests, always);
  const SmallVector<Value> values = getAllValues(kernel);
  const DenseSet<Value> data = spreadForwards(values, yieldsData),
                        hashes = spreadForwards(values, mayScramble),
                        positions = spreadForwards(
                            values,
                            llvm::IsaPred<simt::BlockIdOp, simt::GridDimOp, simt::ExtentOp>);
  DenseSet<Value> varying = spreadForwards(values, llvm::IsaPred<simt::ThreadIdOp>);
  for (const Value value : values)
    if (isa<BlockArgument>(value) ||
        llvm::any_of(getSources(value), [&](Value source) { return varying.contains(source); }))
      varying.insert(value);

  for (const Value value : values) {
    Operation *op = value.getDefiningOp();
    if (!op || !value.getType().isInteger())
      continue;
    if (Operation *shift = getFrozenShift(op);
        shift && indirect.contains(value) && !data.contains(shift->getOperand(1)))
      integers.ruledOut.insert(op);
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp, arith::TruncIOp>(op) ||
        !integers.isSigned(value) || value.getType().getIntOrFloatBitWidth() < 32 ||
        data.contains(value))
      continue;
    // A cast of a mere parameter is defined whatever it loses, and the launch can compute it.
    if (extendsSign(op) ||
        (isa<arith::TruncIOp>(op) && !positions.contains(value) && !varying.contains(value)))
      continue;
    // Numbers wider than a position are there to be multiplied out and cut back.
    if (op->getOperand(0).getType().getIntOrFloatBitWidth() > 64 && !isSignedArithmetic(op))
      continue;
    const bool isPlain =
        !hashes.contains(value) &&
        (isSignedArithmetic(op) || (isa<arith::TruncIOp>(op) && positions.contains(value)));
    if (direct.contains(value) ||
        (isPlain &&
         (indirect.contains(value) || (tested.contains(value) && !isa<arith::MulIOp>(op)))))
      integers.ruledOut.insert(op);
  }
}

/// CUDA's ids are unsigned, and so is most arithmetic on them. Read as signed, `threadIdx.x - 1` is
/// exact without wrapping, and only numbers from 2^31 on are assumed away.
static void assumePositions(simt::KernelOp kernel, IntegerModel &integers) {
  SmallVector<Value> indices, tests;
  kernel.walk([&](Operation *op) {
    if (auto access = dyn_cast<simt::AccessOpInterface>(op)) {
      llvm::append_range(indices, access.getIndices());
      indices.push_back(access.getOffset());
    } else if (isa<simt::CopyProgressOp>(op)) {
      llvm::append_range(indices, op->getOperands());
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
  const SmallVector<Value> values = getAllValues(kernel);
  const DenseSet<Value> data = spreadForwards(values, yieldsData),
                        hashes = spreadForwards(values, isHashing);

  for (const Value value : llvm::make_filter_range(values, isWide)) {
    integers.unsignedValues.erase(value);
    Operation *op = value.getDefiningOp();
    if (!op || hashes.contains(value))
      continue;
    if (Operation *shift = getFrozenShift(op);
        shift && indirect.contains(value) && !data.contains(shift->getOperand(1)))
      integers.ruledOut.insert(op);
    if (isRing(op) &&
        (direct.contains(value) ||
         (indirect.contains(value) && !data.contains(value) && !isa<arith::ShLIOp>(op))))
      integers.ruledOut.insert(op);
  }
}

IntegerModel proposeIntegerModel(simt::KernelOp kernel, const Policy &policy) {
  IntegerModel integers;
  findUnsignedValues(kernel, integers);
  if (policy.enforcesChecks)
    findPositions(kernel, integers);
  else
    assumePositions(kernel, integers);
  return integers;
}

void ruleOut(IntegerModel &integers, ArrayRef<Operation *> sites) {
  integers.ruledOut.insert_range(sites);
  // Any addition could wrap the counter.
  for (Operation *site : llvm::make_filter_range(sites, isAtomicAddition))
    for (Operation *user : cast<simt::AtomicUpdateOp>(site).getBuffer().getUsers())
      if (isAtomicAddition(user))
        integers.ruledOut.insert(user);
}

} // namespace kernelc::prover
