// Tries each way of setting up a form with TMA, as far as its schedule and its memory, and keeps
// the fastest that fits.

#include "../Sharing/Stream.h"
#include "../Sharing/Sums.h"
#include "Fetches.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Tile/IR/Products.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_ADDTMAFORMPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

struct Choice {
  /// A bit for each product that is computed as its transpose.
  uint64_t swaps = 0;
  /// Whether large tiles that feed no product are fetched too.
  bool withExtras = true;
};

struct Trial {
  Choice choice;
  FetchReport fetches;
  double cycles = 0;
  /// Why there is no form, and what would cure that if the loss is large.
  std::string refusal, cure;

  Trial refuse(StringRef why, StringRef what = "") {
    refusal = why;
    cure = what;
    return *this;
  }
};

} // namespace

static SmallVector<MmaOp> getProducts(simt::KernelOp form) {
  SmallVector<MmaOp> products;
  form.walk([&](MmaOp mma) { products.push_back(mma); });
  return products;
}

static StringRef whyNotOnWarpgroups(MmaOp mma) {
  const TileType a = mma.getA().getType(), b = mma.getB().getType(), sum = mma.getType();
  if (!usesTensorCores(mma))
    return "the tensor cores do not take its operands' type, or an inner axis under 32 bytes";
  if (sum.getElement() == Element::f64)
    return "its sum is of double";
  if (sum.getElement() == Element::i32 && a.getElement() != b.getElement())
    return "it mixes signed and unsigned bytes";
  if (sum.getShape().end()[-2] < simt::warpgroupRows || sum.getShape().back() < 8)
    return "its sum is under 64x8";
  if (sum.getGranule(sum.getRank() - 2) < 16)
    return "its sum's rows are no multiple of 16";
  if (sum.getElement() == Element::i32 && sum.getExtents().back() > 32 &&
      sum.getGranule(sum.getRank() - 1) < 16)
    return "its sum of integers has columns that are no multiple of 16";
  return "";
}

static Value createTranspose(ImplicitLocOpBuilder &builder, Value tile) {
  const TileType type = getTileType(tile);
  SmallVector<int64_t> shape(type.getExtents());
  auto order = llvm::to_vector(llvm::seq(static_cast<int32_t>(type.getRank())));
  std::swap(shape.back(), shape.end()[-2]);
  std::swap(order.back(), order.end()[-2]);
  return PermuteOp::create(builder, TileType::get(builder.getContext(), shape, type.getElement()),
                           tile, order);
}

/// A B + C is the transpose of B' A' + C', and each element is the same sum. Only the left operand
/// may be in registers, and only the rows must number 64.
static MmaOp swapOperands(MmaOp mma) {
  ImplicitLocOpBuilder builder(mma.getLoc(), mma);
  const Value a = createTranspose(builder, mma.getB()), b = createTranspose(builder, mma.getA());
  auto swapped = MmaOp::create(builder, a, b, createTranspose(builder, mma.getSum()), mma.getTf32(),
                               mma.getNarrowSum());
  mma.replaceAllUsesWith(createTranspose(builder, swapped));
  mma.erase();
  return swapped;
}

/// Makes the addition of `addsApart` an op, which the scheduler can overlap with other products.
static void addApart(MmaOp mma) {
  ImplicitLocOpBuilder builder(mma.getLoc(), mma);
  const Value sum = mma.getSum();
  mma.getSumMutable().assign(createMap(builder, mma.getType(), {}, [&](ValueRange) -> Value {
    return arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
  }));
  builder.setInsertionPointAfter(mma);
  const Value total = createMap(builder, mma.getType(), {sum, mma}, [&](ValueRange both) -> Value {
    return arith::AddFOp::create(builder, both[0], both[1]);
  });
  mma.getResult().replaceAllUsesExcept(total, total.getDefiningOp());
}

/// Warpgroups compute a sum's rows of padding, but not its columns.
static int64_t countHeld(TileType sum) {
  return sum.getSize() / sum.getShape().back() * sum.getExtents().back();
}

/// Fails if a sum is too large for them.
static LogicalResult chooseWarpgroups(simt::KernelOp form) {
  const IntegerAttr warps = getMark<WarpsMark>(form);
  constexpr int64_t roomySum = 128, fullSum = 192, mostWarpgroups = 4;
  int64_t threads = warps ? warps.getInt() * kc::abi::warp_size : simt::warpgroupThreads;
  if (!simt::getTarget(form).has(simt::Capability::warpgroups))
    return success();
  if (threads < simt::warpgroupThreads || threads > mostWarpgroups * simt::warpgroupThreads) {
    addNote(form, "no wgmma: it needs 4 to 16 warps");
    return success();
  }
  int64_t largestSum = 0, mostRows = 0;
  for (MmaOp mma : getProducts(form)) {
    if (const StringRef reason = whyNotOnWarpgroups(mma); !reason.empty()) {
      addNote(form, "no wgmma for a product: " + reason);
      continue;
    }
    mma.setWarpgroups(true);
    largestSum = std::max(largestSum, countHeld(mma.getType()));
    mostRows = std::max(mostRows, mma.getType().getSize() / mma.getType().getShape().back());
  }
  if (largestSum == 0)
    return success();

  if (!warps && mostRows >= mostWarpgroups * simt::warpgroupRows &&
      largestSum <= roomySum * threads)
    threads *= mostWarpgroups;
  else if (!warps && (mostRows > simt::warpgroupRows || largestSum > roomySum * threads))
    threads *= 2;
  form.setBlock(ArrayRef<int32_t>{static_cast<int32_t>(threads), 1, 1});
  const int64_t registers = RolePlan(form).consumerRegisters;
  for (MmaOp mma : getProducts(form))
    if (mma.getWarpgroups() && addsApart(mma) &&
        2 * countHeld(mma.getType()) / threads + RolePlan::scalarRegisters <= registers)
      addApart(mma);
  return success(largestSum / threads < std::min(fullSum, registers));
}

/// Carries out `choice` on a copy of the dense form.
static Trial setUp(simt::KernelOp form, Choice choice) {
  Trial trial;
  trial.choice = choice;
  if (asksForStreaming(form))
    if (const StringRef obstacle = prepareStreaming(form); !obstacle.empty())
      noteUnsplit(form, obstacle);
  for (auto [number, mma] : llvm::enumerate(getProducts(form)))
    if ((choice.swaps >> std::min<size_t>(number, 63) & 1) != 0) {
      const bool suited = whyNotOnWarpgroups(mma).empty();
      if (!whyNotOnWarpgroups(swapOperands(mma)).empty() && suited)
        return trial.refuse("its transpose does not suit a warpgroup");
      addNote(form, "a product is computed as its transpose");
    }
  if (failed(chooseWarpgroups(form)))
    return trial.refuse("a sum does not fit in registers", "use smaller tiles");
  trial.fetches = markForLoaders(form, choice.withExtras);
  const RolePlan roles(form);
  if (!(roles.usesWarpgroups ? trial.fetches.hasFactors : trial.fetches.hasFactorsInLoop))
    return trial.refuse("no operand can be fetched ahead");
  if (roles.countThreads() > kc::abi::max_block_threads)
    return trial.refuse("its warps leave no room for one that loads");
  return trial;
}

static Trial tryOut(simt::KernelOp dense, Choice choice) {
  simt::KernelOp form = copyAsForm(dense, dense.getFormOf().value_or(""), Form::tma);
  const OwningOpRef<simt::KernelOp> eraser(form);
  Trial trial = setUp(form, choice);
  if (!trial.refusal.empty())
    return trial;
  assignLayouts(form);
  const ScheduleEstimate estimate = schedule(form);
  trial.cycles = estimate.cycles;
  const RolePlan roles(form);
  if (!roles.movesRegisters &&
      estimate.registers + RolePlan::scalarRegisters > roles.consumerRegisters)
    return trial.refuse("a warp that loads would leave the others too few registers");
  const FailureOr<int64_t> lead = planMemory(form);
  if (trial.fetches.hasExtras && lead.value_or(0) == 0)
    return tryOut(dense, {choice.swaps, /*withExtras=*/false});
  if (failed(lead))
    return trial.refuse("its tiles do not fit in shared memory",
                        roles.usesWarpgroups ? "use smaller tiles" : "");
  return trial;
}

static Trial findBest(simt::KernelOp dense) {
  Trial best = tryOut(dense, {});
  const size_t products = getProducts(dense).size();
  if (!simt::getTarget(dense).has(simt::Capability::warpgroups))
    return best;
  // Chained products mostly gain only together, and the others each for itself.
  constexpr size_t mostSingles = 6;
  SmallVector<uint64_t> swaps{~uint64_t{0}};
  for (size_t number = 0; products > 1 && products <= mostSingles && number < products; ++number)
    swaps.push_back(uint64_t{1} << number);
  // The estimates are rough, so what the author wrote wins unless another is clearly better.
  constexpr double clearGain = 0.9;
  double bound = best.refusal.empty() ? clearGain * best.cycles : HUGE_VAL;
  for (const uint64_t each : swaps) {
    Trial trial = tryOut(dense, {each});
    if (trial.refusal.empty() && trial.cycles < bound) {
      best = std::move(trial);
      bound = best.cycles;
    }
  }
  return best;
}

static bool hasRoomForMaps(simt::KernelOp kernel) {
  const unsigned slices = llvm::range_size(kernel.getOps<simt::SliceOp>());
  const unsigned last = kernel.getParamSizes().size() - 1;
  constexpr int64_t mapsPerSlice = 2;
  return kernel.getParamOffset(last) + kernel.getParamSizes()[last] +
             (mapsPerSlice * slices + 1) * kc::abi::tensor_map_bytes <=
         kc::abi::portable_param_bytes;
}

/// Whether `tile` is only a narrower float, widened.
static bool isWidened(Value tile) {
  auto map = getViewSource(tile).getDefiningOp<MapOp>();
  if (!map || map.getTiles().size() != 1 || getTileType(map.getTiles()[0]).getElementBytes() > 2)
    return false;
  return llvm::all_of(map.getBody()->without_terminator(),
                      llvm::IsaPred<arith::BitcastOp, arith::ExtFOp, arith::SIToFPOp,
                                    arith::UIToFPOp, arith::ExtSIOp, arith::ExtUIOp>);
}

static void addTMAForm(simt::KernelOp general) {
  const SmallVector<MmaOp> products = getProducts(general);
  for (MmaOp mma : products)
    if (getLoopDepth(mma) > 0 && !mma.getTf32() && isWidened(mma.getA()) && isWidened(mma.getB()))
      addNote(general,
              "multiplies these without the tensor cores, as both have become floats; cast them to "
              "one 16-bit type",
              mma.getLoc());
  if (llvm::none_of(products, usesTensorCores)) {
    if (asksForStreaming(general))
      noteUnsplit(general, "stream-K needs the form with TMA; name a number of blocks");
    return;
  }
  auto dense = dyn_cast_or_null<simt::KernelOp>(general->getPrevNode());
  Trial best;
  if (!dense || dense.getFormOf() != general.getSymName())
    best.refuse("no tile has rows of 16 bytes");
  else if (!hasRoomForMaps(general))
    best.refuse("the parameters leave no room for tensor maps", "pass fewer or smaller ones");
  else
    best = findBest(dense);

  for (const Stall &stall : best.fetches.stalls)
    addNote(general, stall.message, stall.place);
  if (best.refusal.empty()) {
    setUp(copyAsForm(dense, general.getSymName(), Form::tma), best.choice);
    // The two ask for nearly the same of their slices.
    dense.erase();
  } else if (best.cure.empty()) {
    addNote(general, "no form with TMA: " + best.refusal);
  } else {
    addNote(general, "has no form with TMA, as " + best.refusal + "; " + best.cure,
            MmaOp(products.front()).getLoc());
  }
}

namespace {

struct AddTMAFormPass : impl::AddTMAFormPassBase<AddTMAFormPass> {
  void runOnOperation() override {
    if (!simt::getTarget(getOperation()).has(simt::Capability::tma | simt::Capability::clusters))
      return;
    const auto kernels =
        llvm::filter_to_vector(getTileKernels(getOperation()), [](simt::KernelOp form) {
          return !form.getFormOf() && !hasMark<GeneralOnlyMark>(form);
        });
    llvm::for_each(kernels, addTMAForm);
  }
};

} // namespace
} // namespace kernelc::tile
