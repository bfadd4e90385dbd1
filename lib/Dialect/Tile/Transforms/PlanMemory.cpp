// The one planner of shared memory. A form has one array, which holds in this order the boxes that
// leave by TMA, the channels that have roles, and all that lives for only a part of the kernel.

#include "Schedule/Costs.h"
#include "Scratch.h"
#include "Steps.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Tile/IR/Transfers.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_PLANMEMORYPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

struct Ring {
  ChannelOp channel;
  /// How many slots are held at once.
  int64_t least;
  /// How many loops lie around its busiest use.
  int32_t depth = 0;
  /// When it is in use.
  SmallVector<Interval, 1> lives;
  int64_t firstUse = std::numeric_limits<int64_t>::max();
};

class Planner {
public:
  explicit Planner(simt::KernelOp form);
  FailureOr<int64_t> run();

private:
  void shareRings();
  /// Gives each op its range, and returns the size of the array.
  int64_t place();
  bool fits(int64_t limit);
  /// Deals out slots in rounds. Fails unless the innermost rings get `leastInner`.
  bool grow(int64_t limit, int64_t leastInner);
  /// The same with at first so many `buffers`. Gives the fewest slots of an innermost ring, or 0.
  int64_t growFrom(int64_t limit);
  FailureOr<int32_t> chooseBlocks();
  void planOwnCopies();
  bool mayDefer(StoreOp store, int32_t blocks);

  simt::KernelOp form;
  bool hasRoles;
  IntegerAttr hint;
  Lifetimes lifetimes;
  /// Those of the innermost loops first.
  SmallVector<Ring> rings;
  SmallVector<Operation *> boxed;
  int64_t buffers = 1;
};

} // namespace

static BoxesAttr getBoxes(Operation *op) {
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return scatter.getBoxesAttr();
  auto store = dyn_cast<StoreOp>(op);
  return store ? store.getBoxesAttr() : nullptr;
}

static int64_t countBoxes(Operation *op) {
  return std::ssize(getBoxCorners(op->getOperand(0), getBoxes(op)));
}

Planner::Planner(simt::KernelOp form)
    : form(form), hasRoles(getForm(form) == Form::tma), hint(getMark<StagesMark>(form)),
      lifetimes(form) {
  for (ChannelOp channel : form.getOps<ChannelOp>()) {
    Ring &ring = rings.emplace_back(Ring{channel, channel.getSlots(), 0, {lifetimes.get(channel)}});
    for (Operation *user : channel->getUsers()) {
      ring.depth = std::max(ring.depth, getLoopDepth(user));
      ring.firstUse = std::min(ring.firstUse, lifetimes.getSpan(user).begin);
    }
  }
  llvm::sort(rings, [](const Ring &a, const Ring &b) {
    return std::pair(-a.depth, a.firstUse) < std::pair(-b.depth, b.firstUse);
  });
  form.walk([&](Operation *op) {
    if (getBoxes(op))
      boxed.push_back(op);
  });
}

static Operation *getBusiestLoop(const Ring &ring) {
  ChannelOp channel = ring.channel;
  for (Operation *user : channel->getUsers())
    if (getLoopDepth(user) == ring.depth)
      return user->getParentOfType<LoopLikeOpInterface>();
  return nullptr;
}

/// A ring of large tiles borrows the slots of another that is idle meanwhile. Slots are then still
/// released in the order in which they were acquired.
void Planner::shareRings() {
  for (size_t number = 1; number < rings.size(); ++number) {
    Ring &guest = rings[number];
    const uint64_t bytes = guest.channel.getSlotBytes();
    auto *host = llvm::find_if(MutableArrayRef(rings).take_front(number), [&](Ring &candidate) {
      const uint64_t room = candidate.channel.getSlotBytes();
      return bytes > 0 && bytes <= room && 4 * bytes >= room &&
             candidate.channel.countCopiers() == 0 &&
             getBusiestLoop(candidate) != getBusiestLoop(guest) &&
             llvm::none_of(candidate.lives,
                           [&](Interval life) { return life.overlaps(guest.lives.front()); });
    });
    if (host == &guest || guest.channel.countCopiers() > 0)
      continue;
    host->lives.push_back(guest.lives.front());
    host->least = std::max(host->least, guest.least);
    guest.channel.replaceAllUsesWith(host->channel.getResult());
    guest.channel.erase();
    rings.erase(&rings[number--]);
  }
}

int64_t Planner::place() {
  int64_t end = 0;
  auto take = [&](int64_t bytes) {
    return RangeAttr::get(form.getContext(), std::exchange(end, end + bytes), bytes);
  };
  // All stores share each warp's buffers.
  int64_t perWarp = 0;
  for (Operation *op : boxed)
    perWarp = std::max(perWarp, std::min(buffers, countBoxes(op)) *
                                    getBoxPitch(getTileType(op->getOperand(0)), getBoxes(op)));
  const RangeAttr staging = take(perWarp * form.getBlockThreads().value_or(0) / kc::abi::warp_size);
  for (Operation *op : boxed)
    setMark<ScratchMark>(op, staging);

  SmallVector<ScratchNeed> needs = findScratchNeeds(form, lifetimes);
  for (Ring &ring : rings) {
    const auto bytes = static_cast<int64_t>(ring.channel.getSlots() * ring.channel.getSlotBytes());
    if (hasRoles)
      setMark<ScratchMark>(ring.channel, take(bytes));
    else
      needs.push_back({ring.channel, bytes, lifetimes.getSpan(getBusiestLoop(ring))});
  }
  return packScratch(needs, lifetimes, end, hasRoles ? simt::swizzlePeriod : 128);
}

bool Planner::fits(int64_t limit) {
  int64_t bytes = llvm::alignTo<kc::abi::vector_bytes>(place());
  for (Ring &ring : rings)
    bytes += hasRoles ? getBarrierBytes(ring.channel) : 0;
  return bytes <= limit;
}

int64_t Planner::growFrom(int64_t limit) {
  constexpr int64_t usualMost = 8;
  const int64_t most = hint ? hint.getInt() : usualMost;
  const int32_t innermost = rings.empty() ? 0 : rings.front().depth;
  for (Ring &ring : rings)
    ring.channel.setSlots(ring.least);
  if (!fits(limit))
    return 0;
  auto deepen = [&](Ring &ring, int64_t slots) {
    if (ring.depth == 0 || ring.channel.getSlots() != slots - 1)
      return;
    if (ring.channel.setSlots(slots); !fits(limit))
      ring.channel.setSlots(slots - 1);
  };
  // Outside the innermost loop it is enough to fetch for the next iteration, and small tiles can
  // wait.
  for (const int64_t slots : llvm::seq_inclusive<int64_t>(2, std::max<int64_t>(most, 2)))
    for (Ring &ring : rings)
      if (ring.depth == innermost ? slots <= most
                                  : slots == 2 && ring.channel.getSlotBytes() > smallTileBytes)
        deepen(ring, slots);
  for (Ring &ring : rings)
    if (ring.depth != innermost)
      deepen(ring, 2);
  while (llvm::any_of(boxed, [&](Operation *op) { return countBoxes(op) > buffers; }))
    if (buffers *= 2; !fits(limit)) {
      buffers /= 2;
      break;
    }
  int64_t fewest = std::numeric_limits<int64_t>::max();
  for (Ring &ring : rings)
    if (ring.depth == innermost && ring.depth > 0)
      fewest = std::min<int64_t>(fewest, ring.channel.getSlots());
  return fewest;
}

/// Two buffers let a warp fill one box while the other drains. But a shallow ring stalls in every
/// iteration, and so has the first claim.
bool Planner::grow(int64_t limit, int64_t leastInner) {
  auto attempt = [&](int64_t first) {
    buffers = first;
    return growFrom(limit);
  };
  constexpr int64_t deepEnough = 4;
  const bool storesInInnerLoop = !rings.empty() && llvm::any_of(boxed, [&](Operation *op) {
    return getLoopDepth(op) >= rings.front().depth;
  });
  const int64_t withOne = attempt(1), withTwo = attempt(2);
  if (withTwo == 0 || (withTwo < std::min(withOne, deepEnough) && !storesInInnerLoop))
    return attempt(1) >= leastInner;
  return withTwo >= leastInner;
}

/// How many blocks share a multiprocessor. With few warps each, one's products can run during
/// another's other work.
FailureOr<int32_t> Planner::chooseBlocks() {
  const RolePlan roles(form);
  const bool hasSeveral = rings.size() > 1 && rings[1].depth == rings[0].depth;
  const int64_t enough = hint ? hint.getInt() : (hasSeveral ? 2 : 3);
  int32_t most = std::max(2 * simt::warpgroupThreads / roles.consumers, 1);
  // ptxas wants each instruction to fit in the 128 registers that a thread would then start with.
  if (roles.usesWarpgroups &&
      form.walk([](MmaOp mma) { return WalkResult(failure(countRegisters(mma) >= 128)); })
          .wasInterrupted())
    most = 1;
  // The system keeps 1 KiB for each block.
  constexpr int64_t reserved = 1024;
  const int64_t all = simt::getTarget(form).getSharedBytes() + reserved;
  for (int32_t blocks = most; blocks > 0; blocks = blocks > 4 ? blocks / 2 : blocks - 1)
    if (grow(all / blocks - reserved, blocks > 1 ? enough : 1))
      return blocks;
  return failure();
}

/// Whether the kernel's only loop keeps its products in flight, so that its threads have nothing to
/// do, and whether they can spare the registers for the boxes that find no buffer.
bool Planner::mayDefer(StoreOp store, int32_t blocks) {
  SmallVector<AwaitOp> waits;
  form.walk([&](AwaitOp wait) { waits.push_back(wait); });
  const unsigned elementBytes = store.getValue().getType().getElementBytes();
  if (!hasMark<PersistentMark>(form) || boxed.size() != 1 || !store.getRows().empty() ||
      countBoxes(store) <= buffers || waits.size() != 2 || !waits.front().getSums().empty() ||
      getLoopDepth(store) != 1 || (elementBytes != 2 && elementBytes != 4))
    return false;
  // The boxes must be gone by the time that the store comes round again.
  Block *piece = store->getParentOfType<scf::ForOp>().getBody();
  Operation *loop = piece->findAncestorOpInBlock(*waits.front());
  if (!loop || !loop->isBeforeInBlock(piece->findAncestorOpInBlock(*store)))
    return false;
  int64_t registers =
      countRegisters(store.getValue()) * (countBoxes(store) - buffers) / countBoxes(store);
  waits.front()->getBlock()->walk([&](MmaOp mma) {
    registers += (mma.getSum().getDefiningOp<MmaOp>() ? 0 : countRegisters(mma)) +
                 countRegisters(mma.getA());
  });
  constexpr int64_t forAddresses = 12;
  return registers + forAddresses + RolePlan::scalarRegisters <=
         RolePlan(form, blocks).consumerRegisters;
}

void Planner::planOwnCopies() {
  // Three large stages hide the latency, and leave room for a second block on the multiprocessor.
  constexpr int64_t largeStage = int64_t{24} * 1024;
  for (Ring &ring : rings) {
    const auto bytes = static_cast<int64_t>(ring.channel.getSlotBytes());
    const int64_t usual = bytes > largeStage ? 3 : 4;
    ring.channel.setSlots(std::min(hint ? hint.getInt() : usual, mostOwnCopyBytes / bytes));
    while (ring.channel.getSlots() > 1 && !fits(simt::getTarget(form).getSharedBytes()))
      ring.channel.setSlots(ring.channel.getSlots() - 1);
  }
}

FailureOr<int64_t> Planner::run() {
  int32_t blocks = 1;
  if (hasRoles) {
    shareRings();
    const FailureOr<int32_t> chosen = chooseBlocks();
    if (failed(chosen))
      return failure();
    blocks = *chosen;
    if (RolePlan(form).movesRegisters || hasMark<PersistentMark>(form))
      form.setMinBlocks(blocks);
  } else {
    planOwnCopies();
  }
  setMark<SharedBytesMark>(form, Builder(form).getI64IntegerAttr(place()));

  for (Operation *op : boxed) {
    auto store = dyn_cast<StoreOp>(op);
    const auto boxes =
        BoxesAttr::get(form.getContext(), getBoxes(op).getExtents(),
                       std::min(buffers, countBoxes(op)), store && mayDefer(store, blocks));
    store ? store.setBoxesAttr(boxes) : cast<ScatterOp>(op).setBoxesAttr(boxes);
  }
  std::string stages;
  int64_t lead = std::numeric_limits<int64_t>::max();
  for (Ring &ring : rings) {
    if (ring.channel.isScouted())
      continue;
    stages += (stages.empty() ? "stages: " : ", ") + std::to_string(ring.channel.getSlots()) +
              " from '" + ring.channel.getSourceName().str() + "'";
    if (ring.depth == rings.front().depth && ring.depth > 0)
      lead = std::min(lead, ring.channel.getSlots() - ring.least);
  }
  if (!stages.empty())
    addNote(form, stages);
  return lead;
}

FailureOr<int64_t> planMemory(simt::KernelOp form) { return Planner(form).run(); }

namespace {

struct PlanMemoryPass : impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override {
    for (simt::KernelOp form : getTileKernels(getOperation()))
      if (failed(planMemory(form))) {
        form.emitOpError("expected channels that fit in shared memory");
        return signalPassFailure();
      }
  }
};

} // namespace
} // namespace kernelc::tile
