#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_INSERTBARRIERSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

class BarrierInserter {
public:
  void visit(Block &block);

private:
  void insertBarrier(TouchOp touch);
  void visitLoop(Operation *loop);

  /// The touches that may have happened since the last barrier.
  SetVector<Operation *> pending;
};

} // namespace

static bool conflict(TouchOp a, TouchOp b) {
  if ((!a.getWrites() && !b.getWrites()) || a.getSlice() != b.getSlice() ||
      (a.getPattern() != 0 && a.getPattern() == b.getPattern()))
    return false;
  const RangeAttr one = a.getRangeAttr(), other = b.getRangeAttr();
  return !one || (one.getBegin() < other.getBegin() + other.getBytes() &&
                  other.getBegin() < one.getBegin() + one.getBytes());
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
      visit(roles.getRegion(0).front());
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

namespace {

struct InsertBarriersPass : impl::InsertBarriersPassBase<InsertBarriersPass> {
  void runOnOperation() override {
    for (simt::KernelOp kernel : getTileKernels(getOperation())) {
      BarrierInserter().visit(kernel.getBody().front());
      kernel.walk([](TouchOp touch) { touch.erase(); });
    }
  }
};

} // namespace
} // namespace kernelc::tile
