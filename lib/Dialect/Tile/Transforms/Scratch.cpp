#include "Scratch.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Tile/IR/Transfers.h"

using namespace mlir;

namespace kernelc::tile {

Lifetimes::Lifetimes(simt::KernelOp kernel) {
  int64_t next = 0;
  kernel->walk([&](Operation *op, const WalkStage &) {
    spans.try_emplace(op, Interval{next}).first->second.end = next + 1;
    ++next;
  });
}

Interval Lifetimes::get(Operation *op) const {
  SmallVector<Operation *> users(op->getUsers());
  for (size_t next = 0; next < users.size(); ++next)
    if (isView(users[next]))
      llvm::append_range(users, users[next]->getUsers());
  if (!isa<ChannelOp>(op))
    users.push_back(op);

  auto cover = [](Interval &interval, const Interval &other) {
    interval = {std::min(interval.begin, other.begin), std::max(interval.end, other.end)};
  };
  Interval uses{std::numeric_limits<int64_t>::max(), 0};
  for (Operation *user : users)
    cover(uses, spans.lookup(user));
  Interval life = uses;
  for (Operation *user : users)
    for (Operation *parent = user->getParentOp(); !spans.lookup(parent).contains(uses);
         parent = parent->getParentOp())
      if (isa<LoopLikeOpInterface>(parent))
        cover(life, spans.lookup(parent));
  return life;
}

/// For moving a tile between threads. Only bits that are in registers on both sides make rounds.
static int64_t getExchangeBytes(Value tile, uint32_t inRegisters, int64_t wanted) {
  const int64_t bytes = getTileType(tile).getBytes();
  return std::max(std::min(bytes, wanted), bytes >> llvm::popcount(inRegisters));
}

static int64_t getConversionBytes(ConvertOp convert) {
  if (isShared(convert.getSource()))
    return 0;
  const Layout from = getLayout(convert.getSource()), to = getLayout(convert);
  if (from.covers(to))
    return 0;
  // Rounds within warps cost no barriers.
  return getExchangeBytes(convert, getUnion(from.registers) & getUnion(to.registers),
                          staysInWarps(from, to) ? exchangeBytes / 2 : exchangeBytes);
}

/// Each step across warps moves at most one element for each thread and each of its results.
static int64_t getCombinationBytes(Operation *op, unsigned axis) {
  const Layout layout = getLayout(op->getOperand(0));
  const uint32_t along = getTileType(op->getOperand(0)).getAxisMask(axis);
  const uint32_t acrossWarps = getUnion(ArrayRef(layout.threads).drop_front(laneBits)) & along;
  if (acrossWarps == 0)
    return 0;
  int64_t bytes = 0;
  for (const Value tile : op->getOperands()) {
    // A reduction has folded the rest of the axis, and a scan all that lies below the first such
    // bit.
    const uint32_t folded =
        along & (isa<ReduceOp>(op) ? ~acrossWarps : (acrossWarps & -acrossWarps) - 1);
    const int64_t step =
        std::min(getTileType(tile).getBytes() >> llvm::popcount(folded), exchangeBytes);
    bytes += llvm::alignTo<kc::abi::vector_bytes>(step) * (isa<ScanOp>(op) ? 2 : 1);
  }
  return std::min(bytes, exchangeBytes);
}

static int64_t getScratchBytes(Operation *op) {
  if (op->getNumResults() == 1 && isShared(op->getResult(0)))
    return isa<ConvertOp, LoadOp>(op) ? getTileType(op->getResult(0)).getBytes() : 0;
  if (auto convert = dyn_cast<ConvertOp>(op))
    return getConversionBytes(convert);
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return getCombinationBytes(op, reduce.getAxis());
  if (auto scan = dyn_cast<ScanOp>(op))
    return getCombinationBytes(op, scan.getAxis());
  if (isa<JoinBlocksOp>(op))
    return llvm::sum_of(llvm::map_range(op->getOperands(),
                                        [](Value tile) -> int64_t {
                                          return llvm::alignTo<kc::abi::vector_bytes>(
                                              getTileType(tile).getBytes());
                                        }),
                        int64_t{0});
  if (auto store = dyn_cast<StoreOp>(op))
    return store.getRolled() ? std::min(store.getValue().getType().getBytes(), exchangeBytes) : 0;
  if (auto item = dyn_cast<ItemOp>(op))
    return isShared(item.getTile()) ? 0 : item.getTile().getType().getBytes();

  // Of threads with copies only one writes, and it tells the others what it got.
  auto map = dyn_cast<MapOp>(op);
  int64_t bytes = 0;
  if (isa<ScatterOp>(op) || (map && !map.getWrittenSlices().empty()))
    for (const Value result : op->getResults())
      if (!result.use_empty() && getLayout(result).getCopyMask() != 0)
        bytes = std::max(bytes, std::min(getTileType(result).getBytes(), exchangeBytes));
  return bytes;
}

static bool isStaged(Operation *op) {
  return isa<ChannelOp>(op) || llvm::any_of(op->getResults(), isShared);
}

SmallVector<ScratchNeed> findScratchNeeds(simt::KernelOp form, const Lifetimes &lifetimes) {
  SmallVector<ScratchNeed> needs;
  // Reusing memory costs a barrier, which a small array is not worth, up to a point.
  constexpr int64_t smallBytes = 512;
  int64_t spareBytes = 4096;
  form.walk([&](Operation *op) {
    const int64_t bytes = llvm::alignTo<kc::abi::vector_bytes>(getScratchBytes(op));
    if (bytes == 0)
      return;
    // Other blocks may still read that of a join once this one has gone on.
    if (isa<JoinBlocksOp>(op) || (bytes <= smallBytes && (spareBytes -= bytes) >= 0))
      needs.push_back({op, bytes, lifetimes.getSpan(form)});
    else
      needs.push_back({op, bytes, isStaged(op) ? lifetimes.get(op) : lifetimes.getSpan(op)});
  });
  return needs;
}

int64_t packScratch(MutableArrayRef<ScratchNeed> needs, const Lifetimes &lifetimes, int64_t begin,
                    int64_t alignment) {
  auto getKey = [&](const ScratchNeed &need) {
    return std::pair(-need.bytes, lifetimes.getSpan(need.op).begin);
  };
  llvm::sort(needs,
             [&](const ScratchNeed &a, const ScratchNeed &b) { return getKey(a) < getKey(b); });
  int64_t end = begin;
  SmallVector<std::pair<Interval, Interval>> taken;
  for (const ScratchNeed &need : needs) {
    constexpr int64_t lineBytes = 128;
    const int64_t own =
        isStaged(need.op) ? alignment : std::min(need.bytes & -need.bytes, lineBytes);
    auto from = [&](int64_t first) {
      const auto aligned = static_cast<int64_t>(llvm::alignTo(first, own));
      return Interval{aligned, aligned + need.bytes};
    };
    Interval memory = from(begin);
    for (auto [otherMemory, otherLife] : taken)
      if (otherLife.overlaps(need.life) && otherMemory.overlaps(memory))
        memory = from(otherMemory.end);
    setMark<ScratchMark>(need.op, RangeAttr::get(need.op->getContext(), memory.begin, need.bytes));
    end = std::max(end, memory.end);
    taken.insert(llvm::partition_point(
                     taken, [&](const auto &other) { return other.first.begin < memory.begin; }),
                 {memory, need.life});
  }
  return end;
}

} // namespace kernelc::tile
