#include "Assignment.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"

using namespace mlir;

namespace kernelc::tile {

TileType getDomain(MapOp map) {
  return TileType::get(map.getContext(), map.getShape(), Element::boolean);
}

const Layout *LayoutAssignment::getAnchor(Value tile) const {
  const auto found = anchors.find(tile);
  return found == anchors.end() || found->second.rank == Rank::None ? nullptr
                                                                    : &found->second.layout;
}

Layout LayoutAssignment::getPlain(TileType type) const {
  const uint32_t size = type.getSize();
  const uint32_t step = alternatesWarps ? std::min(size, vector << threadBits) : size;
  Layout layout = Layout::getBlocked(step, vector, threadBits);
  llvm::append_range(layout.registers, splitBits(size - step));
  return layout;
}

Layout LayoutAssignment::get(Value tile) const {
  const Layout *anchor = getAnchor(tile);
  return anchor ? *anchor : getPlain(getTileType(tile));
}

LayoutAssignment::Anchor LayoutAssignment::getStrongest(ValueRange tiles, uint32_t size) const {
  Anchor strongest;
  for (const Value tile : tiles)
    if (const auto found = anchors.find(tile);
        found != anchors.end() && getTileType(tile).getSize() == size)
      if (found->second.rank > strongest.rank)
        strongest = found->second;
  return strongest;
}

Layout LayoutAssignment::getWorkingLayout(Operation *op, TileType type) const {
  const Anchor anchor = getStrongest(op->getOperands(), type.getSize());
  return anchor.rank == Rank::None ? getPlain(type) : anchor.layout;
}

bool LayoutAssignment::usesTensorCores(MmaOp mma) const {
  const TileType a = mma.getA().getType();
  constexpr int64_t stepBytes = 32;
  return hasTensorCores && (mma.getTf32() || a.getElement() != mma.getType().getElement()) &&
         a.getShape().back() * a.getElementBytes() >= stepBytes;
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
Layout LayoutAssignment::getFragmentLayout(MmaOp mma) const {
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
Layout LayoutAssignment::getScalarProductLayout(TileType type) const {
  FreeBits free(type);
  Layout layout;
  const int perThread =
      static_cast<int>(llvm::Log2_32(type.getSize())) - static_cast<int>(threadBits);
  for (int bit = 0; bit < std::min(perThread / 2, 2); ++bit)
    layout.registers.push_back(FreeBits::takeLowest(free.columns));
  for (const unsigned lane : llvm::seq(laneBits)) {
    const bool wantsColumn = !free.columns.empty() && (lane < 3 || free.rows.empty());
    layout.threads.push_back(FreeBits::takeLowest(wantsColumn ? free.columns : free.rows));
  }
  free.finish(layout, threadBits, [&] { return free.rows.size() > free.columns.size() + 1; });
  return layout;
}

/// As many elements as fill 16 bytes of the largest tile that moves in wide accesses.
void LayoutAssignment::chooseVector(simt::KernelOp kernel) {
  uint32_t mostBytes = 0;
  auto consider = [&](Value buffer, TileType type) {
    const uint32_t bytes = type.getSize() * type.getElementBytes();
    if (buffer.getDefiningOp<simt::SliceOp>().getAligned() && bytes > mostBytes) {
      mostBytes = bytes;
      vector = kc::abi::vector_bytes / type.getElementBytes();
    }
  };
  kernel.walk([&](StoreOp store) { consider(store.getBuffer(), store.getValue().getType()); });
  kernel.walk([&](LoadOp load) { consider(load.getBuffer(), load.getType()); });
}

void LayoutAssignment::assign(Operation *op) {
  Anchor anchor;
  if (auto mma = dyn_cast<MmaOp>(op)) {
    anchor = {usesTensorCores(mma) ? getFragmentLayout(mma) : getScalarProductLayout(mma.getType()),
              Rank::Product};
  } else if (isa<AwaitOp>(op)) {
    for (auto [sum, result] : llvm::zip(op->getOperands(), op->getResults()))
      transfer(sum, result);
    return;
  } else if (isView(op)) {
    anchor = anchors.lookup(op->getOperand(0));
    anchor.layout =
        anchor.layout.transform([&](uint32_t index) { return getResultIndex(op, index); });
  } else if (auto map = dyn_cast<MapOp>(op)) {
    anchor = getStrongest(map.getTiles(), getDomain(map).getSize());
    if (anchor.rank == Rank::None && !map.getWrittenSlices().empty())
      anchor = {getPlain(getDomain(map)), Rank::Plain};
  } else if (isa<ReduceOp, ScanOp>(op)) {
    const TileType type = getTileType(op->getOperand(0));
    anchor = {getWorkingLayout(op, type),
              std::max(getStrongest(op->getOperands(), type.getSize()).rank, Rank::Plain)};
    if (auto reduce = dyn_cast<ReduceOp>(op))
      anchor = {
          anchor.layout.transform([&](uint32_t index) { return getReducedIndex(reduce, index); }),
          std::max(anchor.rank, Rank::Reduced)};
  } else if (auto load = dyn_cast<LoadOp>(op); load && !load.getBuffer().getType().isReadOnly()) {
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
bool LayoutAssignment::carry(ValueRange sources, ValueRange carried, bool settle) {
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

bool LayoutAssignment::carry(Operation *op, bool settle) {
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
static bool gainsFromAlternation(simt::KernelOp kernel) {
  constexpr int64_t mostRows = 4;
  bool reduces = false;
  const WalkResult result = kernel.walk([&](Operation *op) {
    if (auto reduce = dyn_cast<ReduceOp>(op)) {
      reduces = true;
      if (getTileType(reduce.getResult(0)).getSize() > mostRows)
        return WalkResult::interrupt();
    }
    return isa<MmaOp, ScanOp>(op) ? WalkResult::interrupt() : WalkResult::advance();
  });
  return reduces && !result.wasInterrupted();
}

LayoutAssignment::LayoutAssignment(simt::KernelOp kernel, bool hasTensorCores)
    : hasTensorCores(hasTensorCores),
      threadBits(llvm::Log2_64(kernel.getBlockThreads().value_or(kc::abi::warp_size))) {
  chooseVector(kernel);
  alternatesWarps = gainsFromAlternation(kernel);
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
