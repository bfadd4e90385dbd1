// Reductions and scans. Both go through the axis one index bit at a time, and the layout says where
// the partner across that bit is: in another register, another lane or another warp.

#include "Lowering.h"

using namespace mlir;

namespace kernelc::tile {

/// One element of each of the tiles that are combined together.
static SmallVector<Value> pick(ArrayRef<Fragment> parts, uint32_t index) {
  return SmallVector<Value>(
      llvm::map_range(parts, [&](const Fragment &part) { return part.at(index); }));
}

/// Replaces `parts` by the fragments whose elements `compute` gives.
static void rebuild(MutableArrayRef<Fragment> parts, const Layout &layout,
                    function_ref<SmallVector<Value>(uint32_t)> compute) {
  SmallVector<Fragment, 2> built(parts.size(), {layout, {}});
  for (const uint32_t reg : llvm::seq(layout.getRegisterCount()))
    for (auto [part, value] : llvm::zip(built, compute(layout.getIndex(reg))))
      part.values.push_back(value);
  llvm::move(built, parts.begin());
}

static Layout without(const Layout &layout, uint32_t bit) {
  return layout.transform([&](uint32_t index) { return index & ~bit; });
}

/// Padding follows the elements. So a scan never lets it into one, and a reduction only along its
/// axis.
TileLowering::Values TileLowering::combine(Operation *op, const Layout &layout, uint32_t index,
                                           ValueRange earlier, ValueRange later, ValueRange alone) {
  auto run = [&] {
    Values both(earlier);
    llvm::append_range(both, later);
    return inlineBody(op, both);
  };
  const TileType type = getTileType(op->getOperand(0));
  alone = alone.empty() ? earlier : alone;
  if (type.isPadded() && mustSkipPadding(op))
    return when(isInside(type, layout, index), alone, run);
  Values results = run();
  if (auto reduce = dyn_cast<ReduceOp>(op); reduce && type.isPadded()) {
    const uint32_t mask = type.getAxisMask(reduce.getAxis());
    const Value inside = isInside(type, without(layout, ~mask), index & mask);
    for (auto [result, other] : llvm::zip(results, alone))
      result = select(inside, result, other);
  }
  return results;
}

TileLowering::Fragments TileLowering::getOperands(Operation *op) {
  const Layout layout = getLayout(op->getOperand(0));
  Fragments parts(llvm::map_range(op->getOperands(), [&](Value tile) { return get(tile); }));
  rebuild(parts, layout, [&](uint32_t index) { return pick(parts, index); });
  return parts;
}

void TileLowering::foldRegisters(Operation *op, Fragments &parts, uint32_t bit) {
  const Layout folded = without(parts.front().layout, bit);
  rebuild(parts, folded, [&](uint32_t index) {
    return combine(op, folded, index | bit, pick(parts, index), pick(parts, index | bit));
  });
}

void TileLowering::foldWithinWarps(ReduceOp reduce, Fragments &parts, uint32_t mask) {
  for (const uint32_t bit : splitBits(getUnion(parts.front().layout.registers) & mask))
    foldRegisters(reduce, parts, bit);
  for (const unsigned lane : llvm::seq(laneBits)) {
    const uint32_t bit = parts.front().layout.threads[lane] & mask;
    if (bit == 0)
      continue;
    const Layout folded = without(parts.front().layout, bit);
    rebuild(parts, folded, [&](uint32_t index) {
      const Values own = pick(parts, index);
      Values other, lower;
      for (const Value value : own) {
        other.push_back(shuffle(value, 1U << lane));
        if (getTileType(reduce.getOperand(0)).isPadded())
          lower.push_back(select(lacksBits(1U << lane), value, other.back()));
      }
      return combine(reduce, folded, index | bit, own, other, lower);
    });
  }
}

/// Folds across a lane bit, with half the shuffles: each lane passes on the half of its results
/// that its partner keeps. So the last register bit becomes that lane bit.
void TileLowering::foldAndDeal(ReduceOp reduce, Fragments &parts, unsigned lane) {
  Layout dealt = parts.front().layout;
  const uint32_t half = dealt.threads[lane] = dealt.registers.pop_back_val();
  const Value isLower = lacksBits(1U << lane);
  rebuild(parts, dealt, [&](uint32_t index) {
    Values own, other;
    for (auto [lower, upper] : llvm::zip(pick(parts, index), pick(parts, index | half))) {
      own.push_back(select(isLower, lower, upper));
      other.push_back(shuffle(select(isLower, upper, lower), 1U << lane));
    }
    return combine(reduce, dealt, index, own, other);
  });
}

/// Gives both lanes again all the results that `foldAndDeal` has dealt out.
void TileLowering::collectDealt(Fragment &part, unsigned lane) {
  part.layout.registers.push_back(std::exchange(part.layout.threads[lane], 0));
  const Value isLower = lacksBits(1U << lane);
  Values upper;
  for (Value &own : part.values) {
    const Value other = shuffle(own, 1U << lane);
    upper.push_back(select(isLower, other, own));
    own = select(isLower, own, other);
  }
  llvm::append_range(part.values, upper);
}

void TileLowering::lowerReduce(ReduceOp reduce) {
  const TileType type = getTileType(reduce.getOperand(0));
  const uint32_t mask = type.getAxisMask(reduce.getAxis());
  Fragments parts = getOperands(reduce);
  for (const uint32_t bit : splitBits(getUnion(parts.front().layout.registers) & mask))
    foldRegisters(reduce, parts, bit);

  // With many results for each thread, every lane would read every warp's share of all of them.
  constexpr size_t leastDealtBits = 3;
  const Layout start = parts.front().layout;
  SmallVector<unsigned> dealtLanes;
  if (!type.isPadded() && start.registers.size() >= leastDealtBits &&
      (getUnion(ArrayRef(start.threads).drop_front(laneBits)) & mask) != 0)
    for (const unsigned lane : llvm::seq(laneBits))
      if ((start.threads[lane] & mask) != 0 && dealtLanes.size() < start.registers.size())
        foldAndDeal(reduce, parts, dealtLanes.emplace_back(lane));
  foldWithinWarps(reduce, parts, mask);

  // Every warp finishes the job for itself: a few partial results in registers, more across lanes.
  constexpr unsigned mostInRegisters = 3;
  const Bases acrossWarps = splitBits(getUnion(parts.front().layout.threads) & mask);
  if (!acrossWarps.empty()) {
    Layout gathered = without(parts.front().layout, mask);
    for (auto [position, bit] : llvm::enumerate(acrossWarps)) {
      const MutableArrayRef<uint32_t> lanes =
          MutableArrayRef(gathered.threads).take_front(laneBits);
      auto *idle = llvm::find(lanes, 0U);
      (position < mostInRegisters || idle == lanes.end() ? gathered.registers.emplace_back()
                                                         : *idle) = bit;
    }
    exchangeAll(parts, gathered);
    foldWithinWarps(reduce, parts, mask);
  }
  for (auto [result, part] : llvm::zip(reduce.getResults(), parts)) {
    for (const unsigned lane : llvm::reverse(dealtLanes))
      collectDealt(part, lane);
    define(result,
           {part.layout.transform([&](uint32_t index) { return getReducedIndex(reduce, index); }),
            part.values});
  }
}

/// After the step for a bit, `totals` has the total of each stretch that differs only in that bit
/// and lower ones, and `prefixes` the scan within it.
void TileLowering::lowerScan(ScanOp scan) {
  Fragments prefixes = getOperands(scan);
  Fragments totals = prefixes;
  const Layout layout = prefixes.front().layout;
  const Bases bits = splitBits(getTileType(scan.getOperand(0)).getAxisMask(scan.getAxis()));
  for (const uint32_t bit : bits) {
    const auto *holder = llvm::find(layout.threads, bit);
    if (holder == layout.threads.end()) {
      rebuild(prefixes, layout, [&](uint32_t index) {
        const Values own = pick(prefixes, index);
        return (index & bit) == 0 ? own
                                  : combine(scan, layout, index, pick(totals, index ^ bit), own);
      });
      if (bit != bits.back())
        foldRegisters(scan, totals, bit);
      continue;
    }

    const uint32_t threadBit = 1U << (holder - layout.threads.begin());
    const Layout current = totals.front().layout;
    Fragments partners = totals;
    for (Fragment &part : partners) {
      if (threadBit >> laneBits != 0)
        part = exchange(part, current, /*flip=*/bit);
      else
        for (Value &value : part.values)
          value = shuffle(value, threadBit);
    }

    const Value isEarlier = lacksBits(threadBit);
    auto choose = [&](Values ifEarlier, ValueRange ifLater) {
      for (auto [value, other] : llvm::zip(ifEarlier, ifLater))
        value = select(isEarlier, value, other);
      return ifEarlier;
    };
    rebuild(prefixes, layout, [&](uint32_t index) {
      const Values own = pick(prefixes, index);
      auto extend = [&] { return combine(scan, layout, index, pick(partners, index), own); };
      // In the earlier thread the operands are in the wrong order, which a check must not see.
      return canFail(scan) ? either(
                                 isEarlier, [&] { return Values(own); }, extend)
                           : choose(own, extend());
    });
    if (bit != bits.back())
      rebuild(totals, without(current, bit), [&](uint32_t index) {
        const Values own = pick(totals, index);
        const Values other = pick(partners, index);
        const Values earlier = choose(own, other);
        return combine(scan, without(current, bit), index | bit, earlier, choose(other, own));
      });
  }
  for (auto [result, part] : llvm::zip(scan.getResults(), prefixes))
    define(result, part);
}

} // namespace kernelc::tile
