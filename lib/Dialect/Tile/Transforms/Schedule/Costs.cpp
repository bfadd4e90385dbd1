#include "Costs.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Tile/IR/Products.h"
#include "kernelc/Dialect/Tile/IR/Transfers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc::tile {

/// What shared memory serves in a cycle, to the four warps of a warpgroup together.
static constexpr double sharedBytesPerCycle = 128;
static constexpr double barrierCycles = 40, shuffleCycles = 8;

/// Whether a thread's elements differ only by constants, or belong to the loaders.
static bool takesNoRoom(Value tile) {
  Operation *op = getViewSource(tile).getDefiningOp();
  return isa_and_nonnull<IotaOp, ub::PoisonOp>(op) ||
         (isa_and_nonnull<MapOp>(op) && op->getNumOperands() == 0);
}

static double countElements(const Layout &layout, TileType type) {
  return type.isPadded() ? static_cast<double>(layout.getUsedRegisters(type).size())
                         : layout.getRegisterCount();
}

int64_t countRegisters(Value value) {
  if (!isTile(value) || isShared(value) || takesNoRoom(value))
    return 0;
  const TileType type = getTileType(value);
  return std::lround(std::ceil(countElements(getLayout(value), type) * type.getElementBytes() / 4));
}

int64_t countOuterRegisters(Block &block) {
  int64_t registers = 0;
  for (Operation *inner = block.getParentOp(); !isa<simt::KernelOp>(inner);
       inner = inner->getParentOp()) {
    Block *outer = inner->getBlock();
    auto count = [&](Value value) {
      if (isTile(value) && llvm::any_of(value.getUsers(), [&](Operation *user) {
            return user != inner && !isa<FetchOp>(user) && !getFetcher(user) &&
                   !outer->findAncestorOpInBlock(*user)->isBeforeInBlock(inner);
          }))
        registers += countRegisters(value);
    };
    llvm::for_each(outer->getArguments(), count);
    for (Operation &op : llvm::make_range(outer->begin(), inner->getIterator()))
      llvm::for_each(op.getResults(), count);
  }
  return registers;
}

static double estimateBody(Operation *op) {
  // The special functions have a quarter of the lanes, and need some instructions around them.
  constexpr double special = 6;
  double cycles = 0;
  op->getRegion(0).walk([&](Operation *inner) {
    if (isa<YieldOp, arith::ConstantOp, arith::BitcastOp, arith::TruncIOp, arith::ExtUIOp,
            LLVM::FreezeOp>(inner))
      return;
    const bool isPlain = isa<arith::ArithDialect>(inner->getDialect())
                             ? !isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(inner)
                             : isa<LLVM::FMAOp, LLVM::FMulAddOp, LLVM::FAbsOp>(inner);
    cycles += isPlain ? 1 : special;
  });
  return cycles;
}

/// For moving a thread's part of `tile` to or from memory.
static double estimateTransfer(Value tile) {
  return static_cast<double>(countRegisters(tile)) * 4 * simt::warpgroupThreads /
         sharedBytesPerCycle;
}

static Cost estimateProduct(MmaOp mma) {
  const Factor left(mma, /*isLeft=*/true), right(mma, /*isLeft=*/false);
  const Layout layout = getLayout(mma);
  const double sums = countElements(layout, mma.getType());
  if (!usesTensorCores(mma))
    return {.issue = sums * left.getDepth()};
  // A scheduler's tensor core does one fused multiply-add of doubles for each lane in a cycle.
  if (mma.getType().getElement() == Element::f64)
    return {.issue = sums * left.getDepth()};
  const double steps = static_cast<double>(left.getDepth()) / left.getStep();
  auto getStepBytes = [&](const Factor &factor) -> double {
    return isShared(factor.tile) ? countElements(factor.getStepLayout(layout), factor.type) *
                                       factor.type.getElementBytes() * simt::warpgroupThreads
                                 : 0;
  };
  // The four warps read the right operand together, or else each for itself at 2/3 of the rate.
  if (mma.getWarpgroups())
    return {.tensorCores = steps * std::max(sums, (getStepBytes(left) + getStepBytes(right) / 4) /
                                                      sharedBytesPerCycle)};
  return {.issue = steps * std::max(1.5 * sums, (getStepBytes(left) + getStepBytes(right)) /
                                                    sharedBytesPerCycle)};
}

static Cost estimateConversion(ConvertOp convert) {
  const Value source = convert.getSource(), result = convert.getResult();
  if (isShared(source))
    return {.issue = estimateTransfer(result)};
  if (!isShared(result) && getLayout(source).covers(getLayout(result)))
    return {};
  return {.issue = estimateTransfer(source) + estimateTransfer(result) + 2 * barrierCycles,
          .hasBarrier = isShared(result) || !staysInWarps(getLayout(source), getLayout(result))};
}

static Cost estimateCombination(Operation *op, unsigned axis) {
  const Layout layout = getLayout(op->getOperand(0));
  const uint32_t mask = getTileType(op->getOperand(0)).getAxisMask(axis);
  const ArrayRef<uint32_t> threads = layout.threads;
  const double kept = getLayout(op->getResult(0)).getRegisterCount();
  const bool crossesWarps = (getUnion(threads.drop_front(laneBits)) & mask) != 0;
  return {.issue = estimateBody(op) * layout.getRegisterCount() +
                   kept * shuffleCycles * llvm::popcount(getUnion(threads) & mask) +
                   (crossesWarps ? 2 * barrierCycles : 0),
          .hasBarrier = crossesWarps};
}

static Cost estimateRegions(Operation *op) {
  Cost total;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps()) {
      const Cost cost = estimateCost(&inner);
      total.issue += (cost.issue + cost.tensorCores) / op->getNumRegions();
      total.hasBarrier |= cost.hasBarrier;
    }
  return total;
}

Cost estimateCost(Operation *op) {
  return llvm::TypeSwitch<Operation *, Cost>(op)
      .Case(estimateProduct)
      .Case(estimateConversion)
      .Case<ReduceOp, ScanOp>([](auto each) { return estimateCombination(each, each.getAxis()); })
      .Case([](MapOp map) {
        const bool repeats = map.getNumOperands() > 0;
        return Cost{.issue = estimateBody(map) *
                             (repeats ? countElements(getWorkingLayout(map), getDomain(map)) : 1),
                    .hasBarrier = !map.getWrittenSlices().empty()};
      })
      .Case<LoadOp, GatherOp>([](auto load) {
        // Nothing hides the way to global memory.
        constexpr double latency = 400;
        return load.getFetcher()
                   ? Cost()
                   : Cost{.issue = latency + estimateTransfer(load), .hasBarrier = isShared(load)};
      })
      .Case<StoreOp, ScatterOp>([](auto store) {
        return Cost{.issue = estimateTransfer(store.getValue()), .hasBarrier = !store.getBoxes()};
      })
      .Case([](TakeOp take) { return Cost{.issue = estimateTransfer(take)}; })
      .Case([](ItemOp item) {
        return isShared(item.getTile()) ? Cost()
                                        : Cost{.issue = 2 * barrierCycles, .hasBarrier = true};
      })
      .Case<scf::IfOp, scf::ForOp, scf::WhileOp>(estimateRegions)
      .Default([](Operation *) { return Cost(); });
}

} // namespace kernelc::tile
