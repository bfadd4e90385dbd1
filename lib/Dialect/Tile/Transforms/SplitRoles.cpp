// The producer fetches in the very order in which the consumers acquire, and no ring has fewer
// slots than they hold at once. So neither role can wait for the other for ever.

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Dialect/Tile/IR/Hopper.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_SPLITROLESPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// When a loaded tile must be in shared memory. Both ops are in the load's block.
struct Life {
  Operation *first = nullptr, *last = nullptr;
  /// Whether `last` is only reached in the loop's next turn.
  bool wraps = false;

  bool operator==(const Life &) const = default;
  /// The first and last op of a stretch of code that covers it.
  std::pair<Operation *, Operation *> getStretch() const {
    Operation *loop = first->getParentOp();
    return wraps ? std::pair(loop, loop->getNextNode()) : std::pair(first, last);
  }
};

/// Loads that live equally long, and so share a slot.
struct Group {
  Life life;
  SmallVector<LoadOp, 2> loads;
  Value ring;
};

} // namespace

/// The op by whose end `user` has finished reading.
static Life findEnd(Operation *user) {
  auto mma = dyn_cast<MmaOp>(user);
  if (!mma || !mma.getAsync()) {
    const bool leavesProducts = isa<LoopLikeOpInterface>(user) && isa<AwaitOp>(user->getNextNode());
    return {user, leavesProducts ? user->getNextNode() : user};
  }
  Life life{user, user};
  for (uint32_t later = 0;;) {
    life.wraps |= !life.last->getNextNode();
    life.last = life.last->getNextNode() ? life.last->getNextNode() : &user->getBlock()->front();
    if (auto other = dyn_cast<MmaOp>(life.last))
      later += other.getAsync() ? 1 : 0;
    if (auto await = dyn_cast<AwaitOp>(life.last); await && await.getPending() <= later)
      return life;
  }
}

/// Also moves the load and its views down to their first use, so that no wait comes early.
static Life findLife(LoadOp load) {
  Life life;
  SmallVector<Operation *> moved{load};
  for (size_t next = 0; next < moved.size(); ++next) {
    for (Operation *user : moved[next]->getUsers()) {
      user = load->getBlock()->findAncestorOpInBlock(*user);
      if (isView(user)) {
        moved.push_back(user);
        continue;
      }
      const Life use = findEnd(user);
      if (!life.first || user->isBeforeInBlock(life.first))
        life.first = user;
      if (!life.last ||
          (use.wraps == life.wraps ? life.last->isBeforeInBlock(use.last) : use.wraps))
        std::tie(life.last, life.wraps) = std::pair(use.last, use.wraps);
    }
  }
  if (!life.first)
    return life;
  if (auto turn = dyn_cast_or_null<TurnOp>(life.first->getPrevNode()); turn && !turn.getEnds())
    life.first = turn;
  for (Operation *op : moved)
    op->moveBefore(life.first);
  return life;
}

static SmallVector<Group> findGroups(simt::KernelOp form) {
  SmallVector<LoadOp> loads;
  form.walk([&](LoadOp load) {
    if (load.getFetched())
      loads.push_back(load);
  });
  SmallVector<Group> groups;
  for (const LoadOp load : loads) {
    const Life life = findLife(load);
    if (!life.first)
      continue;
    auto *like = llvm::find_if(groups, [&](const Group &group) { return group.life == life; });
    (like == groups.end() ? groups.emplace_back(Group{life, {}, {}}) : *like).loads.push_back(load);
  }
  return groups;
}

static int64_t getBytes(LoadOp load) { return load.getType().getBytes(); }

/// Where each load lies in a slot, and then the slot's size.
static SmallVector<int32_t> getOffsets(const Group &group) {
  SmallVector<int32_t> offsets{0};
  for (const LoadOp load : group.loads)
    offsets.push_back(offsets.back() +
                      static_cast<int32_t>(llvm::alignTo<simt::swizzlePeriod>(getBytes(load))));
  return offsets;
}

/// Groups that load the same things at different times share a ring.
static void assignRings(simt::KernelOp form, MutableArrayRef<Group> groups) {
  DenseMap<Operation *, int64_t> begins, ends;
  int64_t time = 0;
  form->walk([&](Operation *op, const WalkStage &) {
    begins.try_emplace(op, time);
    ends[op] = time++;
  });
  auto precedes = [&](const Group &a, const Group &b) {
    return ends[a.life.getStretch().second] < begins[b.life.getStretch().first];
  };
  auto areAlike = [](LoadOp a, LoadOp b) {
    return a.getBuffer() == b.getBuffer() && a.getType() == b.getType() &&
           a.getMulticast() == b.getMulticast();
  };
  for (auto [number, group] : llvm::enumerate(groups)) {
    const ArrayRef<Group> earlier = groups.take_front(number);
    const auto *host = llvm::find_if(earlier, [&](const Group &candidate) {
      return llvm::equal(candidate.loads, group.loads, areAlike) &&
             llvm::all_of(earlier, [&](const Group &other) {
               return other.ring != candidate.ring || precedes(other, group) ||
                      precedes(group, other);
             });
    });
    group.ring = host != earlier.end() ? host->ring : createScratch(form, getOffsets(group).back());

    auto array = group.ring.getDefiningOp<simt::SharedOp>();
    const RingNeeds needs = RingNeeds::get(array).value_or(RingNeeds{1, 0});
    Builder builder(form);
    array.setAlignment(simt::swizzlePeriod);
    array.setSourceName(
        group.loads.front().getBuffer().getDefiningOp<simt::SliceOp>().getSourceName());
    array->setAttr(privateAttrName, builder.getUnitAttr());
    array->setAttr(ringAttrName, builder.getDenseI32ArrayAttr(
                                     {std::max(needs.least, group.life.wraps ? 2 : 1),
                                      std::max(needs.depth, getLoopDepth(group.life.first))}));
  }
}

/// Leaves the ops of both roles side by side.
static void replaceLoads(const Group &group) {
  LoadOp earliest =
      *llvm::min_element(group.loads, [](LoadOp a, LoadOp b) { return a->isBeforeInBlock(b); });
  ImplicitLocOpBuilder builder(earliest.getLoc(), earliest);
  const SmallVector<int32_t> offsets = getOffsets(group);
  ReserveOp::create(builder, group.ring, llvm::sum_of(llvm::map_range(group.loads, getBytes)));
  const Value slot = AcquireOp::create(builder, group.ring);
  for (auto [constLoad, offset] : llvm::zip(group.loads, offsets)) {
    LoadOp load = constLoad;
    builder.setLoc(load.getLoc());
    FetchOp::create(builder, load.getBuffer(), load.getIndices(), group.ring, offset,
                    load.getType(), load.getByElement(), load.getMulticast());
    const Value start =
        arith::AddIOp::create(builder, slot, arith::ConstantIntOp::create(builder, offset, 32));
    load.replaceAllUsesWith(
        StagedOp::create(builder, load.getType(), group.ring, start).getResult());
  }

  if (group.life.last->hasTrait<OpTrait::IsTerminator>())
    builder.setInsertionPoint(group.life.last);
  else
    builder.setInsertionPointAfter(group.life.last);
  ReleaseOp::create(builder, group.ring, group.life.wraps ? 1 : 0);
  if (group.life.wraps) {
    builder.setInsertionPointAfter(group.life.getStretch().second);
    ReleaseOp::create(builder, group.ring, 0);
  }
}

static void splitRoles(simt::KernelOp form) {
  SmallVector<Group> groups = findGroups(form);
  assignRings(form, groups);
  // A release after a loop goes next to its `tile.await`, which so stays next to the loop.
  for (const Group &group : groups)
    replaceLoads(group);
  for (const Group &group : groups)
    for (LoadOp load : group.loads)
      load.erase();

  const SmallVector<Operation *> work = getWork(form);
  OpBuilder builder(form.getBody().front().getTerminator());
  auto roles = RolesOp::create(builder, form.getLoc());
  Block &consumer = roles.getConsumer().emplaceBlock();
  for (Operation *op : work)
    op->moveBefore(&consumer, consumer.end());
  IRMapping mapping;
  roles.getConsumer().cloneInto(&roles.getProducer(), mapping);
  consumer.walk([](Operation *op) {
    if (isa<ReserveOp, FetchOp>(op))
      op->erase();
  });

  // The producer runs ahead, so it must make the checks that guard its own reads.
  DependenceClosure needs;
  roles.getProducer().walk([&](Operation *op) {
    if (isa<ReserveOp, FetchOp>(op) || (isa<simt::CheckOp>(op) && dependsOnScalarsAlone(op)))
      needs.add(op);
  });
  eraseAllBut(needs, roles.getProducer());
  simt::cleanUp(form);
}

namespace {

struct SplitRolesPass : impl::SplitRolesPassBase<SplitRolesPass> {
  void runOnOperation() override { llvm::for_each(getHopperForms(getOperation()), splitRoles); }
};

} // namespace
} // namespace kernelc::tile
