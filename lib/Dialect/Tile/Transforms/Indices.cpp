#include "Indices.h"

#include "kernelc/Analysis/Dependence.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

#include <bit>

using namespace mlir;

namespace kernelc::tile {

static constexpr uint32_t allBits = (1U << IndexFacts::maxBits) - 1;
static constexpr unsigned mostZeros = 64;

SmallVector<Counter> findCounters(Operation *loop) {
  SmallVector<Counter> counters;
  auto addIfCounter = [&](Value argument, Value start, Value next) {
    auto sum = next.getDefiningOp<arith::AddIOp>();
    if (sum && sum.getLhs() == argument &&
        !loop->isAncestor(sum.getRhs().getParentRegion()->getParentOp()))
      counters.push_back({argument, start, sum.getRhs()});
  };
  if (auto counted = dyn_cast<scf::ForOp>(loop)) {
    counters.push_back({counted.getInductionVar(), counted.getLowerBound(), counted.getStep()});
    for (auto [argument, start, next] : llvm::zip(
             counted.getRegionIterArgs(), counted.getInitArgs(), counted.getYieldedValues())) {
      addIfCounter(argument, start, next);
      // A copy of the induction variable, for what follows the loop.
      if (auto sum = next.getDefiningOp<arith::AddIOp>();
          sum && sum.getLhs() == counted.getInductionVar() &&
          isEqualConstantIntOrValue(sum.getRhs(), counted.getStep()) &&
          isEqualConstantIntOrValue(start, counted.getLowerBound()))
        counters.push_back({argument, start, counted.getStep()});
    }
  } else if (auto general = dyn_cast<scf::WhileOp>(loop)) {
    for (auto [argument, passed] :
         llvm::zip(general.getAfterArguments(), general.getConditionOp().getArgs()))
      if (auto tested = dyn_cast<BlockArgument>(passed);
          tested && tested.getOwner() == general.getBeforeBody())
        addIfCounter(argument, general.getInits()[tested.getArgNumber()],
                     general.getYieldOp().getOperand(tested.getArgNumber()));
  }
  return counters;
}

uint32_t IndexFacts::getStridedBits() const {
  uint32_t bits = 0;
  for (auto [bit, stride] : llvm::enumerate(strides))
    bits |= stride != 0 ? 1U << bit : 0;
  return bits;
}

IndexFacts IndexFacts::forget(uint32_t bits) const {
  IndexFacts result = *this;
  for (auto [bit, stride] : llvm::enumerate(result.strides))
    if ((bits >> bit & 1) != 0)
      result.zeros = std::min<unsigned>(result.zeros, std::countr_zero(std::exchange(stride, 0)));
  result.unknown |= bits;
  if ((likely & bits) != 0)
    result.zeros = 0;
  result.likely &= ~bits;
  return result;
}

IndexFacts IndexFacts::renumber(uint32_t size, function_ref<uint32_t(uint32_t)> source) const {
  IndexFacts result{.zeros = zeros};
  for (const unsigned bit : llvm::seq(llvm::Log2_32(size))) {
    const uint32_t from = source(1U << bit);
    result.strides[bit] = from != 0 ? strides[llvm::Log2_32(from)] : 0;
    result.unknown |= (unknown & from) != 0 ? 1U << bit : 0;
    result.likely |= (likely & from) != 0 ? 1U << bit : 0;
  }
  return result;
}

static IndexFacts scale(IndexFacts facts, uint64_t factor) {
  for (uint64_t &stride : facts.strides)
    stride *= factor;
  facts.zeros = std::min<unsigned>(facts.zeros + std::countr_zero(factor), mostZeros);
  // A stride that has vanished is no more certain for that.
  return facts.forget(facts.likely & ~facts.getStridedBits());
}

static IndexFacts add(IndexFacts a, IndexFacts b) {
  a = a.forget(b.unknown);
  b = b.forget(a.unknown);
  for (auto [stride, other] : llvm::zip(a.strides, b.strides))
    stride += other;
  a.likely |= b.likely;
  a.zeros = std::min(a.zeros, b.zeros);
  return a.forget(a.likely & ~a.getStridedBits());
}

/// The bits with a stride that might carry. Each of the others sets one bit of the integer, below
/// its sign.
static uint32_t findCarries(const IndexFacts &facts, unsigned width) {
  for (uint32_t carries = 0;;) {
    const IndexFacts rest = facts.forget(carries);
    const uint32_t before = carries;
    uint64_t taken = 0;
    for (auto [bit, stride] : llvm::enumerate(rest.strides)) {
      if (stride != 0 && (!std::has_single_bit(stride) || (taken & stride) != 0 ||
                          llvm::Log2_64(stride) >= std::min(rest.zeros, width - 1)))
        carries |= 1U << bit;
      else
        taken |= stride;
    }
    if (carries == before)
      return carries;
  }
}

/// Strides still hold where no carry can reach the sign.
static IndexFacts extend(IndexFacts facts, unsigned width) {
  const uint32_t carries = findCarries(facts, width);
  facts.likely |= carries;
  facts.zeros = std::min(facts.zeros, width);
  return facts;
}

/// `value >> shift & mask`, for a mask of low bits.
static IndexFacts selectBits(IndexFacts facts, unsigned width, unsigned shift, uint64_t mask) {
  facts = facts.forget(findCarries(facts, width) | facts.likely);
  for (uint64_t &stride : facts.strides)
    stride = stride >> shift & mask;
  facts.zeros -= std::min(facts.zeros, shift);
  return facts;
}

static IndexFacts choose(const IndexFacts &condition, const IndexFacts &a, const IndexFacts &b) {
  uint32_t differ = condition.getChangingBits() | a.unknown | b.unknown;
  for (const unsigned bit : llvm::seq(IndexFacts::maxBits))
    differ |= a.strides[bit] != b.strides[bit] ? 1U << bit : 0;
  IndexFacts result = a.forget(differ);
  result.zeros = std::min(result.zeros, b.forget(differ).zeros);
  result.likely |= b.likely & ~differ;
  return result;
}

/// An index that a constant replaces here and there.
static IndexFacts mask(const IndexFacts &condition, IndexFacts index) {
  index = index.forget(condition.getChangingBits() & ~index.getStridedBits());
  index.likely = index.getStridedBits();
  index.zeros = 0;
  return index;
}

IndexFacts IndexAnalysis::get(Value value) const {
  if (const auto found = facts.find(value); found != facts.end())
    return found->second;
  return {.unknown = isTile(value) ? getTileType(value).getSize() - 1 : 0};
}

IndexFacts IndexAnalysis::get(Value tile, TileType domain) const {
  return get(tile).renumber(domain.getSize(), [&](uint32_t index) {
    return getBroadcastIndex(index, domain, getTileType(tile));
  });
}

/// The result changes only with what `op` reads, unless that is memory that may be written.
IndexFacts IndexAnalysis::analyzeOpaque(Operation *op) const {
  IndexFacts result;
  if (!op->getParentOfType<MapOp>())
    return result;
  op->walk([&](Operation *inner) {
    for (const Value operand : inner->getOperands())
      result.unknown |= get(operand).getChangingBits();
    auto access = dyn_cast<simt::AccessOpInterface>(inner);
    // A freeze may choose anew for each element.
    if (access ? !access.getBuffer().getType().isReadOnly() : isa<LLVM::FreezeOp>(inner))
      result.unknown = allBits;
  });
  return result;
}

IndexFacts IndexAnalysis::analyzeScalar(Operation *op, Value result) const {
  if (APInt constant; matchPattern(result, m_ConstantInt(&constant)))
    return {.zeros = std::min(constant.countr_zero(), mostZeros)};
  auto fits = [](Type type) { return type.isInteger() && type.getIntOrFloatBitWidth() <= 64; };
  if (!fits(result.getType()) || op->getNumOperands() == 0 ||
      !llvm::all_of(op->getOperandTypes(), fits))
    return analyzeOpaque(op);

  const IndexFacts first = get(op->getOperand(0)), last = get(op->getOperands().back());
  const unsigned width = op->getOperand(0).getType().getIntOrFloatBitWidth();
  APInt right;
  const bool isConstant = matchPattern(op->getOperands().back(), m_ConstantInt(&right));
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return add(first, isa<arith::AddIOp>(op) ? last : scale(last, -1));
  if (isa<arith::MulIOp>(op) && isConstant)
    return scale(first, right.getSExtValue());
  if (isa<arith::MulIOp>(op))
    return {.unknown = first.getChangingBits() | last.getChangingBits(),
            .zeros = std::min(first.forget(allBits).zeros + last.forget(allBits).zeros, mostZeros)};
  if (isa<arith::TruncIOp>(op))
    return first;
  if (isa<arith::ExtSIOp, arith::ExtUIOp>(op))
    return extend(first, width);
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    const IndexFacts ifTrue = get(select.getTrueValue());
    if (isConstant && ifTrue.getStridedBits() != 0)
      return mask(first, ifTrue);
    if (matchPattern(select.getTrueValue(), m_Constant()) && last.getStridedBits() != 0)
      return mask(first, last);
    return choose(first, ifTrue, last);
  }
  if (isa<arith::MinSIOp, arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp>(op))
    return choose({.unknown = first.getChangingBits() | last.getChangingBits()}, first, last);
  if (!isConstant || !right.isStrictlyPositive())
    return analyzeOpaque(op);

  const uint64_t operand = right.getZExtValue();
  if (isa<arith::ShLIOp>(op) && operand < width)
    return scale(first, uint64_t{1} << operand);
  if (isa<arith::ShRSIOp, arith::ShRUIOp>(op) && operand < width)
    return selectBits(first, width, operand, -1);
  if (isa<arith::AndIOp>(op) && right.isMask())
    return selectBits(first, width, 0, operand);
  if (!isa<arith::RemUIOp, arith::RemSIOp>(op) || !right.isPowerOf2())
    return analyzeOpaque(op);
  IndexFacts remainder = selectBits(first, width, 0, operand - 1);
  if (isa<arith::RemUIOp>(op))
    return remainder;
  // It is the same as long as the dividend is not negative.
  remainder = remainder.forget(first.getChangingBits() & ~remainder.getStridedBits());
  remainder.likely = remainder.getStridedBits();
  return remainder;
}

void IndexAnalysis::enter(Operation *op) {
  for (const Counter &counter : findCounters(op))
    facts[counter.argument] = {.zeros =
                                   std::min(get(counter.start).zeros, get(counter.step).zeros)};
  if (auto map = dyn_cast<MapOp>(op)) {
    for (auto [tile, element] : llvm::zip(map.getTiles(), map.getBody()->getArguments()))
      facts[element] = IndexFacts(get(tile, getDomain(map)));
    return;
  }
  // What a loop in a body carries may differ between elements.
  if (op->getParentOfType<MapOp>())
    for (Region &region : op->getRegions())
      for (const Value argument : region.getArguments())
        facts[argument] = {.unknown = allBits};
}

void IndexAnalysis::leave(Operation *op) {
  for (const OpResult result : op->getResults()) {
    IndexFacts found;
    if (!isTile(result)) {
      found = analyzeScalar(op, result);
    } else if (auto iota = dyn_cast<IotaOp>(op)) {
      found.zeros = mostZeros;
      for (const unsigned bit : llvm::seq(IndexFacts::maxBits))
        found.strides[bit] = iota.getType().getCoordinate(1U << bit, iota.getAxis());
    } else if (isView(op)) {
      found = get(op->getOperand(0)).renumber(getTileType(result).getSize(), [&](uint32_t index) {
        return getSourceIndex(op, index);
      });
    } else if (auto map = dyn_cast<MapOp>(op)) {
      found = get(map.getBody()->getTerminator()->getOperand(result.getResultNumber()));
    } else if (auto gather = dyn_cast<GatherOp>(op)) {
      for (const Value index : gather.getIndices())
        found.unknown |= get(index, gather.getType()).getChangingBits();
    } else {
      continue;
    }
    facts[result] = found;
  }
}

IndexAnalysis::IndexAnalysis(simt::KernelOp kernel) {
  kernel->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      enter(op);
    if (stage.isAfterAllRegions())
      leave(op);
  });
}

} // namespace kernelc::tile
