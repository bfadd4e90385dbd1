#include "kernelc/Dialect/Tile/IR/Hopper.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_INSERTBARRIERSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

struct Interval {
  int64_t begin = 0, end = 0;

  bool overlaps(const Interval &other) const { return begin < other.end && other.begin < end; }
  bool contains(const Interval &other) const { return begin <= other.begin && other.end <= end; }
};

/// The bytes that each shared array gets.
using Placement = llvm::MapVector<Value, Interval>;

class BarrierInserter {
public:
  explicit BarrierInserter(const Placement &placement) : placement(placement) {}
  void visit(Block &block);

private:
  bool conflict(TouchOp a, TouchOp b) const;
  void insertBarrier(TouchOp touch);
  void visitLoop(Operation *loop);

  const Placement &placement;
  /// The touches that may have happened since the last barrier.
  SetVector<Operation *> pending;
};

} // namespace

static Interval number(Operation *op, int64_t &next, DenseMap<Operation *, Interval> &spans) {
  const int64_t begin = next++;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      number(&inner, next, spans);
  return spans[op] = {begin, next};
}

/// From its first use to its last, and through every loop that it enters or leaves.
static Interval getLife(Value array, const DenseMap<Operation *, Interval> &spans) {
  Interval uses{std::numeric_limits<int64_t>::max(), 0};
  auto cover = [](Interval &interval, const Interval &other) {
    interval = {std::min(interval.begin, other.begin), std::max(interval.end, other.end)};
  };
  for (Operation *user : array.getUsers())
    cover(uses, spans.lookup(user));
  Interval life = uses;
  for (Operation *user : array.getUsers())
    for (Operation *parent = user->getParentOp(); !spans.lookup(parent).contains(uses);
         parent = parent->getParentOp())
      if (isa<LoopLikeOpInterface>(parent))
        cover(life, spans.lookup(parent));
  return life;
}

static Placement place(simt::KernelOp kernel) {
  DenseMap<Operation *, Interval> spans;
  int64_t next = 0;
  number(kernel, next, spans);
  auto arrays = llvm::filter_to_vector(kernel.getOps<simt::SharedOp>(), [](simt::SharedOp array) {
    return !array->hasAttr(privateAttrName);
  });
  auto key = [&](simt::SharedOp array) {
    return std::pair(-array.getType().getBytes(), spans[array].begin);
  };
  llvm::sort(arrays, [&](simt::SharedOp a, simt::SharedOp b) { return key(a) < key(b); });

  // Reusing memory costs a barrier, which a small array is not worth, up to a point.
  constexpr int64_t smallBytes = 512;
  int64_t spareBytes = 4096;
  Placement placement;
  SmallVector<std::pair<Interval, Interval>> taken;
  for (simt::SharedOp array : arrays) {
    const int64_t bytes = array.getType().getBytes();
    const bool keepsMemory = bytes <= smallBytes && (spareBytes -= bytes) >= 0;
    const Interval life = keepsMemory ? spans[kernel] : getLife(array, spans);
    const uint64_t alignment = std::max(bytes > smallBytes ? 128U : 1U, array.getAlignment());
    Interval memory{0, bytes};
    for (auto [otherMemory, otherLife] : taken)
      if (otherLife.overlaps(life) && otherMemory.overlaps(memory)) {
        memory.begin = static_cast<int64_t>(llvm::alignTo(otherMemory.end, alignment));
        memory.end = memory.begin + bytes;
      }
    placement[array] = memory;
    taken.emplace_back(memory, life);
    llvm::sort(taken, [](const auto &a, const auto &b) { return a.first.begin < b.first.begin; });
  }
  return placement;
}

bool BarrierInserter::conflict(TouchOp a, TouchOp b) const {
  if (!a.getWrites() && !b.getWrites())
    return false;
  if (a.getBuffer() == b.getBuffer())
    return a.getPattern() == 0 || a.getPattern() != b.getPattern();
  return placement.lookup(a.getBuffer()).overlaps(placement.lookup(b.getBuffer()));
}

/// Touches in a row announce accesses that are all still to come, so the barrier settles none.
void BarrierInserter::insertBarrier(TouchOp touch) {
  pending.clear();
  Operation *first = touch;
  while (isa_and_nonnull<TouchOp>(first->getPrevNode())) {
    first = first->getPrevNode();
    pending.insert(first);
  }
  OpBuilder builder(first);
  if (!simt::isBarrier(first->getPrevNode(), simt::CollectiveScope::block))
    simt::BarrierOp::create(builder, touch.getLoc(), simt::CollectiveScope::block);
}

/// The second round sees what one turn leaves for the next.
void BarrierInserter::visitLoop(Operation *loop) {
  SetVector<Operation *> atHead = pending;
  for (int round = 0; round < 2; ++round) {
    for (Region &region : loop->getRegions())
      visit(region.front());
    atHead.insert_range(pending);
    pending = atHead;
  }
  if (auto tested = dyn_cast<scf::WhileOp>(loop))
    visit(*tested.getBeforeBody());
}

void BarrierInserter::visit(Block &block) {
  for (Operation &op : block) {
    if (simt::isBarrier(&op, simt::CollectiveScope::block)) {
      pending.clear();
    } else if (auto touch = dyn_cast<TouchOp>(op)) {
      if (llvm::any_of(pending,
                       [&](Operation *other) { return conflict(touch, cast<TouchOp>(other)); }))
        insertBarrier(touch);
      pending.insert(touch);
    } else if (isa<LoopLikeOpInterface>(op)) {
      visitLoop(&op);
    } else if (auto roles = dyn_cast<RolesOp>(op)) {
      visit(roles.getConsumer().front());
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      SetVector<Operation *> other = pending;
      visit(*branch.thenBlock());
      std::swap(other, pending);
      if (branch.elseBlock())
        visit(*branch.elseBlock());
      pending.insert_range(other);
    }
  }
}

static void mergeArrays(simt::KernelOp kernel, const Placement &placement) {
  int64_t total = 0;
  uint32_t alignment = 128;
  for (auto [array, memory] : placement) {
    total = std::max(total, memory.end);
    alignment = std::max(alignment, array.getDefiningOp<simt::SharedOp>().getAlignment());
  }
  const Value merged = createScratch(kernel, total);
  merged.getDefiningOp<simt::SharedOp>().setAlignment(alignment);
  for (auto [array, memory] : placement) {
    for (OpOperand &use : llvm::make_early_inc_range(array.getUses())) {
      // In every op, the offset into a shared array of bytes follows the array.
      OpOperand &offset = use.getOwner()->getOpOperand(use.getOperandNumber() + 1);
      OpBuilder builder(use.getOwner());
      const Location loc = use.getOwner()->getLoc();
      if (memory.begin > 0)
        offset.set(
            arith::AddIOp::create(builder, loc, offset.get(),
                                  arith::ConstantIntOp::create(builder, loc, memory.begin, 64)));
      use.set(merged);
    }
    array.getDefiningOp()->erase();
  }
}

namespace {

struct InsertBarriersPass : impl::InsertBarriersPassBase<InsertBarriersPass> {
  void runOnOperation() override {
    for (simt::KernelOp kernel : getTileKernels(getOperation())) {
      const Placement placement = place(kernel);
      BarrierInserter(placement).visit(kernel.getBody().front());
      kernel.walk([](TouchOp touch) { touch.erase(); });
      if (!placement.empty())
        mergeArrays(kernel, placement);
    }
  }
};

} // namespace
} // namespace kernelc::tile
