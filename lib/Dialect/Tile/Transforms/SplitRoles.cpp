#include "Steps.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_SPLITROLESPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
/// What a role does. The consumers do none of this.
struct Duties {
  bool drivesTMA = false, copies = false, scouts = false;

  /// Whether it announces the bytes of the channel's slots, and sends their scalars.
  bool leads(ChannelOp channel) const {
    return channel.isScouted() ? scouts : drivesTMA && channel.usesTMA();
  }
  bool copiesTo(ChannelOp channel) const { return copies && channel.countCopiers() > 0; }
};
} // namespace

/// The scout uses what it finds, and the others what they receive.
static void settleMessages(Region &role, Duties duties) {
  SmallVector<ReserveOp> senders;
  role.walk([&](ReserveOp reserve) {
    if (!reserve.getSent().empty())
      senders.push_back(reserve);
  });
  for (ReserveOp reserve : senders) {
    if (duties.scouts) {
      auto acquire = cast<AcquireOp>(reserve->getNextNode()->getNextNode());
      acquire.getReceived().replaceAllUsesWith(reserve.getSent());
      continue;
    }
    Operation *search = reserve.getSent().front().getDefiningOp();
    reserve.getSentMutable().clear();
    search->erase();
  }
}

/// Leaves the checks of a block with slots to the loaders, who make them first. One stays if it may
/// guard something that the consumers do.
static void dropLoadersChecks(Block &block) {
  bool guards = false;
  for (Operation &op :
       llvm::make_early_inc_range(llvm::make_range(std::next(block.rbegin()), block.rend()))) {
    if (!guards && op.use_empty() && isScalarWork(&op)) {
      op.erase();
      continue;
    }
    op.walk([&](Operation *inner) {
      guards |= !isa<TileDialect, scf::SCFDialect>(inner->getDialect()) && !canSpeculate(inner) &&
                !isa<simt::CheckOp>(inner) && !readsFixedParam(inner);
    });
  }
}

static void sliceConsumer(Region &role) {
  role.walk([](ReserveOp reserve) { reserve->dropAllUses(); });
  role.walk([](Operation *op) {
    if (isa<ReserveOp, FetchOp, CommitOp>(op))
      op->erase();
  });
  SetVector<Block *> blocks;
  role.walk([&](AcquireOp acquire) {
    if (acquire->getParentRegion() != &role)
      blocks.insert(acquire->getBlock());
  });
  for (Block *block : blocks)
    dropLoadersChecks(*block);
}

/// Leaves in `role` only what its duties need.
static void sliceLoader(Region &role, Duties duties) {
  DependenceClosure needs;
  role.walk([&](Operation *op) {
    bool isNeeded = false;
    if (auto reserve = dyn_cast<ReserveOp>(op)) {
      const ChannelOp channel = getChannel(reserve.getChannel());
      isNeeded = duties.leads(channel) || duties.copiesTo(channel);
      if (!duties.leads(channel))
        reserve.removeBytesAttr();
    } else if (auto fetch = dyn_cast<FetchOp>(op)) {
      isNeeded = fetch.getFetcher().isTMA() ? duties.drivesTMA : duties.copies;
    } else if (auto commit = dyn_cast<CommitOp>(op)) {
      isNeeded = duties.copiesTo(getChannel(commit.getChannel()));
    } else if (isa<AcquireOp, ReleaseOp>(op)) {
      isNeeded = getChannel(op->getOperand(0)).isScouted() && !duties.scouts;
    } else if (isa<LLVM::AssumeOp>(op)) {
      // What the kernel requires of its extents simplifies the guards of copies.
      isNeeded = duties.copies;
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
  SmallVector<int32_t> threads;
  SmallVector<Duties> duties;
  auto addRole = [&](int32_t count, Duties own) {
    threads.push_back(count);
    duties.push_back(own);
  };
  addRole(plan.consumers, {});
  if (plan.copiers > 0)
    addRole(plan.copiers, {.drivesTMA = !plan.hasTMARole(), .copies = true});
  if (plan.hasTMARole())
    addRole(1, {.drivesTMA = true});
  if (plan.hasScout)
    addRole(1, {.scouts = true});

  const SmallVector<Operation *> work = getWork(form);
  OpBuilder builder(form.getBody().front().getTerminator());
  auto roles = RolesOp::create(builder, form.getLoc(), threads, threads.size());
  Block &consumer = roles.getRegion(0).emplaceBlock();
  for (Operation *op : work)
    op->moveBefore(&consumer, consumer.end());
  for (auto [role, own] : llvm::drop_begin(llvm::zip(roles.getRoles(), duties))) {
    IRMapping mapping;
    roles.getRegion(0).cloneInto(&role, mapping);
    settleMessages(role, own);
    sliceLoader(role, own);
  }
  settleMessages(roles.getRegion(0), duties.front());
  sliceConsumer(roles.getRegion(0));
  simt::cleanUp(form);
}

namespace {

struct SplitRolesPass : impl::SplitRolesPassBase<SplitRolesPass> {
  void runOnOperation() override { llvm::for_each(getTMAForms(getOperation()), splitRoles); }
};

} // namespace
} // namespace kernelc::tile
