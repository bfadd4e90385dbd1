#include "Steps.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_SPLITROLESPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

/// Leaves in `role` only the work of the TMA unit's thread, of the copiers, or of both.
static void sliceLoader(Region &role, bool drivesTMA, bool copies) {
  auto takesPart = [&](Value channel) {
    return (drivesTMA && getChannel(channel).usesTMA()) ||
           (copies && getChannel(channel).countCopiers() > 0);
  };
  DependenceClosure needs;
  role.walk([&](Operation *op) {
    bool isNeeded = false;
    if (auto reserve = dyn_cast<ReserveOp>(op)) {
      isNeeded = takesPart(reserve.getChannel());
      if (!drivesTMA || !getChannel(reserve.getChannel()).usesTMA())
        reserve.removeBytesAttr();
    } else if (auto fetch = dyn_cast<FetchOp>(op)) {
      isNeeded = fetch.getFetcher().isTMA() ? drivesTMA : copies;
    } else if (auto commit = dyn_cast<CommitOp>(op)) {
      isNeeded = copies && getChannel(commit.getChannel()).countCopiers() > 0;
    } else {
      // A loader runs ahead, so it must make the checks that guard its own reads.
      isNeeded = isa<simt::CheckOp>(op) && dependsOnInputsAlone(op);
    }
    if (isNeeded)
      addWithBodies(needs, op);
  });
  eraseAllBut(needs, role);
}

static void splitRoles(simt::KernelOp form) {
  const RolePlan plan(form);
  SmallVector<int32_t> threads{plan.consumers};
  if (plan.copiers > 0)
    threads.push_back(plan.copiers);
  if (plan.hasTMARole())
    threads.push_back(1);

  const SmallVector<Operation *> work = getWork(form);
  OpBuilder builder(form.getBody().front().getTerminator());
  auto roles = RolesOp::create(builder, form.getLoc(), threads, threads.size());
  Block &consumer = roles.getRegion(0).emplaceBlock();
  for (Operation *op : work)
    op->moveBefore(&consumer, consumer.end());
  for (auto [role, count] : llvm::drop_begin(llvm::zip(roles.getRoles(), threads))) {
    IRMapping mapping;
    roles.getRegion(0).cloneInto(&role, mapping);
    sliceLoader(role, /*drivesTMA=*/count == 1 || !plan.hasTMARole(), /*copies=*/count > 1);
  }
  consumer.walk([](ReserveOp reserve) { reserve->dropAllUses(); });
  consumer.walk([](Operation *op) {
    if (isa<ReserveOp, FetchOp, CommitOp>(op))
      op->erase();
  });
  // The waits count the products in flight, so equal ones must not be merged.
  const StringRef mark = "tile.distinct";
  int32_t number = 0;
  form.walk([&](MmaOp mma) {
    if (mma.getAsync())
      mma->setDiscardableAttr(mark, Builder(form).getI32IntegerAttr(number++));
  });
  simt::cleanUp(form);
  form.walk([&](MmaOp mma) { mma->removeDiscardableAttr(mark); });
}

namespace {

struct SplitRolesPass : impl::SplitRolesPassBase<SplitRolesPass> {
  void runOnOperation() override { llvm::for_each(getTMAForms(getOperation()), splitRoles); }
};

} // namespace
} // namespace kernelc::tile
