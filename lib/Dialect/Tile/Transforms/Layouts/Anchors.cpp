#include "Anchors.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Tile/IR/Products.h"
#include "kernelc/Dialect/Tile/IR/Transfers.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

const Layout *Anchors::getAnchor(Value tile) const {
  const auto found = anchors.find(tile);
  return found == anchors.end() || found->second.rank == Rank::None ? nullptr
                                                                    : &found->second.layout;
}

/// Where a thread would hold a part of several rows, gives it more of fewer rows instead. A warp
/// then reduces those side by side, in fewer shuffles. A row keeps the lanes for a cache line.
static void dealRowsToLanes(Layout &layout, uint32_t width) {
  constexpr unsigned lineLaneBits = 3;
  for (uint32_t &lane :
       llvm::reverse(MutableArrayRef(layout.threads).take_front(laneBits).drop_front(lineLaneBits)))
    if (auto *row = llvm::find_if(layout.registers, [&](uint32_t bit) { return bit >= width; });
        lane < width && row != layout.registers.end())
      std::swap(lane, *row);
  llvm::sort(layout.registers);
  llvm::sort(MutableArrayRef(layout.threads).take_front(laneBits));
}

Layout Anchors::getPlain(TileType type) const {
  const uint32_t size = type.getSize();
  const uint32_t step = alternatesWarps ? std::min(size, vector << threadBits) : size;
  Layout layout = Layout::getBlocked(step, vector, threadBits);
  llvm::append_range(layout.registers, splitBits(size - step));
  if (shortRows && size == shortRows.getSize() && size > 1U << threadBits)
    dealRowsToLanes(layout, shortRows.getShape().back());
  return layout;
}

Layout Anchors::get(Value tile) const {
  const Layout *anchor = getAnchor(tile);
  return anchor ? *anchor : getPlain(getTileType(tile));
}

Anchors::Anchor Anchors::getStrongest(ValueRange tiles, uint32_t size) const {
  Anchor strongest;
  for (const Value tile : tiles)
    if (const auto found = anchors.find(tile);
        found != anchors.end() && getTileType(tile).getSize() == size)
      if (found->second.rank > strongest.rank)
        strongest = found->second;
  return strongest;
}

Layout Anchors::getWorkingLayout(Operation *op, TileType type) const {
  const Anchor anchor = getStrongest(op->getOperands(), type.getSize());
  return anchor.rank == Rank::None ? getPlain(type) : anchor.layout;
}

namespace {
/// The index bits of a product's result that no register or thread has yet.
struct FreeBits {
  Bases batch, rows, columns;

  explicit FreeBits(TileType type)
      : rows(splitBits(type.getAxisMask(type.getRank() - 2))),
        columns(splitBits(type.getAxisMask(type.getRank() - 1))) {
    batch = splitBits((type.getSize() - 1) & ~getUnion(rows) & ~getUnion(columns));
  }

  static uint32_t takeLowest(Bases &bits) {
    const uint32_t bit = bits.empty() ? 0 : bits.front();
    llvm::erase(bits, bit);
    return bit;
  }

  /// Gives the high bits to the warps, and the rest to registers.
  void finish(Layout &layout, unsigned threadBits, function_ref<bool()> prefersRows) {
    while (layout.threads.size() < threadBits) {
      Bases *from = !rows.empty() && (columns.empty() || prefersRows()) ? &rows : &columns;
      from = batch.empty() ? from : &batch;
      layout.threads.push_back(from->empty() ? 0 : from->pop_back_val());
    }
    llvm::append_range(layout.registers, llvm::concat<uint32_t>(columns, rows, batch));
    llvm::erase(layout.registers, 0U);
  }
};
} // namespace

/// Of each 16x8 piece, lane 4r + c holds columns 2c and 2c + 1 of rows r and r + 8. A warpgroup's
/// four warps hold neighbouring rows of pieces.
Layout Anchors::getFragmentLayout(MmaOp mma) const {
  FreeBits free(mma.getType());
  Layout layout;
  layout.registers.push_back(FreeBits::takeLowest(free.columns));
  for (Bases *bits : {&free.columns, &free.columns, &free.rows, &free.rows, &free.rows})
    layout.threads.push_back(FreeBits::takeLowest(*bits));
  layout.registers.push_back(FreeBits::takeLowest(free.rows));
  if (mma.getWarpgroups()) {
    layout.threads.append({FreeBits::takeLowest(free.rows), FreeBits::takeLowest(free.rows)});
    // Warpgroups share out the columns only in whole rows of shared memory.
    for (int bit = 0; bit < 3; ++bit)
      layout.registers.push_back(FreeBits::takeLowest(free.columns));
    free.finish(layout, threadBits, [] { return true; });
    return layout;
  }
  // A square part for each warp reads the least from shared memory.
  free.finish(layout, threadBits,
              [&] { return chainsProducts || free.rows.size() + 1 >= free.columns.size(); });
  return layout;
}

/// Each thread holds a few rows and columns, so that each operand that it reads is used often.
Layout Anchors::getScalarProductLayout(MmaOp mma) const {
  const TileType type = mma.getType();
  FreeBits free(type);
  Layout layout;
  const int perThread =
      static_cast<int>(llvm::Log2_32(type.getSize())) - static_cast<int>(threadBits);
  // If the right operand lies transposed, neighbouring lanes take neighbouring columns, which are
  // in different banks.
  const Factor right(mma, /*isLeft=*/false);
  const bool isTransposed =
      SharedLayout::getStagedView(right.tile).getOffset(right.getInnerIndex(1)) ==
      right.type.getElementBytes();
  for (int bit = 0; !isTransposed && bit < std::min(perThread / 2, 2); ++bit)
    layout.registers.push_back(FreeBits::takeLowest(free.columns));
  for (const unsigned lane : llvm::seq(laneBits)) {
    const bool wantsColumn = !free.columns.empty() && (lane < 3 || free.rows.empty());
    layout.threads.push_back(FreeBits::takeLowest(wantsColumn ? free.columns : free.rows));
  }
  free.finish(layout, threadBits, [&] { return free.rows.size() > free.columns.size() + 1; });
  return layout;
}

/// As many elements as fill 16 bytes of the largest tile that moves in wide accesses. Without
/// products, whose loops fetch through shared memory, one in a loop counts several times.
void Anchors::chooseVector(simt::KernelOp kernel) {
  const int64_t iterations = contains<MmaOp>(kernel) ? 1 : 8;
  int64_t mostBytes = 0;
  auto consider = [&](auto op, TileType type, RunAttr run = nullptr) {
    const int64_t bytes =
        type.getBytes() * (op->template getParentOfType<LoopLikeOpInterface>() ? iterations : 1);
    if (getWidestAccess(op.getBuffer(), type, run) > 1 && bytes > mostBytes) {
      mostBytes = bytes;
      vector = kc::abi::vector_bytes / type.getElementBytes();
    }
  };
  kernel.walk([&](StoreOp op) { consider(op, op.getValue().getType()); });
  kernel.walk([&](ScatterOp op) { consider(op, op.getValue().getType(), op.getRunAttr()); });
  kernel.walk([&](LoadOp op) { consider(op, op.getType()); });
  kernel.walk([&](GatherOp op) { consider(op, op.getType(), op.getRunAttr()); });
}

Anchors::Anchor Anchors::getRepeated(MapOp map) const {
  const TileType domain = getDomain(map);
  for (const Value tile : map.getTiles()) {
    Anchor anchor = anchors.lookup(tile);
    if (anchor.rank != Rank::Product || 2 * getTileType(tile).getSize() != domain.getSize())
      continue;
    const Bases bits = splitBits(domain.getSize() - 1);
    auto findBit = [&](uint32_t own) {
      return *llvm::find_if(bits, [&](uint32_t bit) {
        return getBroadcastIndex(bit, domain, getTileType(tile)) == own;
      });
    };
    anchor.layout =
        anchor.layout.transform([&](uint32_t index) { return index == 0 ? 0 : findBit(index); });
    anchor.layout.registers.push_back(findBit(0));
    return anchor;
  }
  return {};
}

void Anchors::assign(Operation *op) {
  Anchor anchor;
  if (auto mma = dyn_cast<MmaOp>(op)) {
    anchor = {usesTensorCores(mma) ? getFragmentLayout(mma) : getScalarProductLayout(mma),
              Rank::Product};
  } else if (auto scatter = dyn_cast<ScatterOp>(op)) {
    const TileType type = scatter.getValue().getType();
    anchor = {getWorkingLayout(op, type), Rank::Plain};
  } else if (auto take = dyn_cast<TakeOp>(op)) {
    anchor = {get(take.getIndices()), Rank::Plain};
  } else if (isView(op)) {
    anchor = anchors.lookup(op->getOperand(0));
    anchor.layout =
        anchor.layout.transform([&](uint32_t index) { return getResultIndex(op, index); });
  } else if (auto map = dyn_cast<MapOp>(op)) {
    anchor = getStrongest(map.getTiles(), getDomain(map).getSize());
    if (anchor.rank == Rank::None && map.getWrittenSlices().empty())
      anchor = getRepeated(map);
    else if (anchor.rank == Rank::None)
      anchor = {getPlain(getDomain(map)), Rank::Plain};
  } else if (auto join = dyn_cast<JoinSharesOp>(op)) {
    for (auto [sum, total] : llvm::zip(join.getSums(), join.getTotals()))
      anchors[total] = Anchor(anchors.lookup(sum));
    return;
  } else if (isa<ReduceOp, ScanOp, JoinBlocksOp>(op)) {
    const TileType type = getTileType(op->getOperand(0));
    anchor = {getWorkingLayout(op, type),
              std::max(getStrongest(op->getOperands(), type.getSize()).rank, Rank::Plain)};
    if (auto reduce = dyn_cast<ReduceOp>(op))
      anchor = {
          anchor.layout.transform([&](uint32_t index) { return getReducedIndex(reduce, index); }),
          std::max(anchor.rank, Rank::Reduced)};
  } else if (auto load = dyn_cast<LoadOp>(op);
             load && !load.getBuffer().getType().isReadOnly() && !load.getFetcher()) {
    // In the layout of the stores, it needs no barrier. But several threads hold each element of a
    // small tile in any layout.
    if (load.getType().getSize() < kc::abi::warp_size)
      return;
    anchor = {getPlain(load.getType()), Rank::Plain};
    // It is most likely added to the product.
    if (MmaOp mma = sums.lookup(load.getType().getShape()))
      anchor.layout = getFragmentLayout(mma);
  } else if (isa<arith::SelectOp>(op) && isa<TileType>(op->getResult(0).getType())) {
    anchor = getStrongest(op->getOperands().drop_front(), getTileType(op->getResult(0)).getSize());
  } else {
    return;
  }
  for (const Value result : op->getResults())
    anchors[result] = anchor;
}

/// Raises the anchor that the `carried` values share to the best of their `sources`. With `settle`,
/// one that has found none gets the plain layout.
bool Anchors::carry(ValueRange sources, ValueRange carried, bool settle) {
  auto type = dyn_cast<TileType>(carried.front().getType());
  if (!type)
    return false;
  Anchor best = getStrongest(sources, type.getSize());
  if (settle && best.rank == Rank::None)
    best = {getPlain(type), Rank::Plain};
  if (best.rank <= anchors.lookup(carried.front()).rank)
    return false;
  for (const Value value : carried)
    anchors[value] = best;
  return true;
}

bool Anchors::carry(Operation *op, bool settle) {
  bool changed = false;
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    for (const OpResult result : op->getResults())
      changed |= carry({branch.thenYield().getOperand(result.getResultNumber()),
                        branch.elseYield().getOperand(result.getResultNumber())},
                       {result}, settle);
  } else if (auto counted = dyn_cast<scf::ForOp>(op)) {
    for (auto [start, next, argument, result] :
         llvm::zip(counted.getInitArgs(), counted.getYieldedValues(), counted.getRegionIterArgs(),
                   op->getResults()))
      changed |= carry({next, start}, {argument, result}, settle);
  } else if (auto tested = dyn_cast<scf::WhileOp>(op)) {
    for (auto [start, next, argument] : llvm::zip(
             tested.getInits(), tested.getYieldOp().getOperands(), tested.getBeforeArguments()))
      changed |= carry({next, start}, {argument}, settle);
    for (auto [passed, argument, result] :
         llvm::zip(tested.getConditionOp().getArgs(), tested.getAfterArguments(), op->getResults()))
      changed |= carry({passed}, {argument, result}, settle);
  }
  return changed;
}

/// Warps side by side share out a row's columns, so a thread holds less of what all rows have in
/// common. But each row then costs each warp a reduction, and a scan more trips to shared memory.
static bool gainsFromAlternation(simt::KernelOp kernel, uint32_t vector, uint32_t warps) {
  const uint32_t perStep = vector * warps * kc::abi::warp_size;
  const uint32_t widestForWarp = kc::abi::warp_size * (vector == 1 ? 16 : 4 * vector);
  constexpr int64_t mostRows = 4, mostRowsWithCommon = 16;
  DenseSet<uint32_t> loadedSizes;
  kernel.walk([&](LoadOp load) { loadedSizes.insert(load.getType().getSize()); });
  bool reduces = false;
  const WalkResult result = kernel.walk([&](Operation *op) {
    if (auto reduce = dyn_cast<ReduceOp>(op)) {
      reduces = true;
      const uint32_t rows = getTileType(reduce.getResult(0)).getSize(),
                     width = getTileType(reduce.getOperand(0)).getSize() / rows;
      const bool hasLongCommonRow = width >= perStep && loadedSizes.contains(width);
      // Then no warp waits for another.
      const bool fitsWarps = rows >= warps && width <= widestForWarp;
      if (rows * width > perStep &&
          (fitsWarps || rows > (hasLongCommonRow ? mostRowsWithCommon : mostRows)))
        return WalkResult::interrupt();
    }
    return isa<MmaOp, ScanOp>(op) ? WalkResult::interrupt() : WalkResult::advance();
  });
  return reduces && !result.wasInterrupted();
}

/// The largest tile that is reduced, if that is only ever along rows of up to two vectors a lane.
/// With longer ones, a thread would hold too much of what all rows have in common.
static TileType findShortRows(simt::KernelOp kernel, uint32_t vector) {
  if (vector == 1 || contains<MmaOp, ScanOp>(kernel))
    return nullptr;
  SmallVector<ReduceOp> reduces;
  kernel.walk([&](ReduceOp reduce) { reduces.push_back(reduce); });
  auto typeOf = [](ReduceOp reduce) { return getTileType(reduce.getOperand(0)); };
  TileType largest;
  for (const ReduceOp reduce : reduces)
    if (!largest || typeOf(reduce).getSize() > largest.getSize())
      largest = typeOf(reduce);
  if (!largest || largest.getShape().back() > int64_t{2} * kc::abi::warp_size * vector)
    return nullptr;
  const bool areAlongRows = llvm::all_of(reduces, [&](ReduceOp reduce) {
    return typeOf(reduce).getSize() < largest.getSize() ||
           typeOf(reduce).getAxisMask(reduce.getAxis()) == largest.getShape().back() - 1;
  });
  return areAlongRows ? largest : nullptr;
}

Anchors::Anchors(simt::KernelOp kernel)
    : threadBits(llvm::Log2_64(kernel.getBlockThreads().value_or(kc::abi::warp_size))) {
  chooseVector(kernel);
  alternatesWarps = gainsFromAlternation(kernel, vector, 1U << (threadBits - laneBits));
  if (!alternatesWarps)
    shortRows = findShortRows(kernel, vector);
  DependenceClosure leftOperands;
  kernel.walk([&](MmaOp mma) {
    leftOperands.add(mma.getA());
    if (usesTensorCores(mma))
      sums[mma.getType().getShape()] = mma;
  });
  chainsProducts = llvm::any_of(leftOperands.getOps(), llvm::IsaPred<MmaOp>);

  // Carried anchors only ever rise in rank, so this ends.
  for (const bool settle : {false, true}) {
    for (bool changed = true; changed;) {
      changed = false;
      kernel.walk([&](Operation *op) {
        assign(op);
        changed |= carry(op, settle);
      });
    }
  }
}

} // namespace kernelc::tile
