// What other threads than a form's own can do for it, and how many they are.

#include "Indices.h"
#include "Steps.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Simt/IR/Target.h"

using namespace mlir;

namespace kernelc::tile {

void addWithBodies(DependenceClosure &closure, Operation *op) {
  size_t next = closure.getOps().size();
  for (closure.add(op); next < closure.getOps().size(); ++next)
    if (auto map = dyn_cast<MapOp>(closure.getOps()[next]))
      map.getBody()->walk([&](Operation *inner) { closure.add(inner); });
}

bool isRepeatable(Operation *op) {
  if (isa<LoadOp, GatherOp>(op))
    return cast<simt::BufferType>(op->getOperand(0).getType()).isReadOnly();
  if (auto load = dyn_cast<simt::LoadOp>(op))
    return load.getBuffer().getType().isReadOnly();
  if (isa<TileDialect>(op->getDialect()))
    return isView(op) || isa<IndexOp, ShareOp, IotaOp, MapOp, YieldOp>(op);
  return isa<scf::IfOp, scf::ForOp, scf::WhileOp, simt::CheckOp>(op) || isMemoryEffectFree(op);
}

/// The tiles are computed anew for each layout, so they may not come from control flow, and
/// permutations may not multiply those layouts without end.
static bool areRepeatable(ArrayRef<Operation *> ops) {
  constexpr int mostPermutations = 4;
  return llvm::count_if(ops, llvm::IsaPred<PermuteOp>) <= mostPermutations &&
         llvm::all_of(ops, isRepeatable);
}

static bool takesJoinedTile(Operation *op) {
  return isa<TileDialect>(op->getDialect()) && llvm::any_of(op->getOperands(), [](Value operand) {
           return isTile(operand) && !getIncoming(operand).empty();
         });
}

bool dependsOnInputsAlone(Operation *op) {
  DependenceClosure needs;
  addWithBodies(needs, op);
  // Of a channel it can only need scalars, which their sender has from the inputs.
  const auto others = llvm::filter_to_vector(needs.getOps().drop_front(), [](Operation *need) {
    return !isa<AcquireOp, ChannelOp>(need);
  });
  return areRepeatable(others) && !getEnclosingBody(op) &&
         llvm::none_of(needs.getOps(), takesJoinedTile);
}

bool isScalarWork(Operation *op) {
  const WalkResult walk = op->walk([&](Operation *inner) {
    return WalkResult(success(isRepeatable(inner) && llvm::none_of(inner->getOperands(), isTile) &&
                              llvm::none_of(inner->getResults(), isTile) &&
                              dependsOnInputsAlone(inner)));
  });
  return !walk.wasInterrupted();
}

FailureOr<SmallVector<Operation *>> getOpsToPredict(Operation *load, Operation *loop) {
  Block *body = load->getBlock();
  const SmallVector<Counter> counters = findCounters(loop);
  SetVector<Operation *> needed;
  bool isKnown = true, needsChecks = false;
  auto need = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (op && op->getBlock() == body)
      needed.insert(op);
    else if (!op && value.getParentBlock() == body)
      isKnown &=
          llvm::any_of(counters, [&](const Counter &each) { return each.argument == value; });
    else if (value.getParentRegion() != body->getParent())
      isKnown &= !loop->isAncestor(value.getParentRegion()->getParentOp()) ||
                 body->findAncestorOpInBlock(*value.getParentRegion()->getParentOp());
  };
  auto fetch = dyn_cast<FetchOp>(load);
  llvm::for_each(fetch ? fetch.getIndices() : load->getOperands(), need);
  for (size_t next = 0; next < needed.size(); ++next) {
    bool isSafe = true;
    needed[next]->walk([&](Operation *inner) {
      isKnown &= isRepeatable(inner);
      isSafe &=
          isa<TileDialect>(inner->getDialect()) || readsFixedParam(inner) || canSpeculate(inner);
      llvm::for_each(inner->getOperands(), need);
    });
    // What a check guards runs ahead with all the checks before it, and only if its iteration will.
    if (isSafe || std::exchange(needsChecks, true))
      continue;
    isKnown &= isa<scf::ForOp>(loop);
    for (Operation &op : llvm::make_range(body->begin(), load->getIterator()))
      if (isa<scf::IfOp, simt::CheckOp>(op) && canFail(&op))
        needed.insert(&op);
  }
  if (!isKnown)
    return failure();
  SmallVector<Operation *> ordered(needed.getArrayRef());
  llvm::sort(ordered, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ordered;
}

RolePlan::RolePlan(simt::KernelOp form, int32_t blocks)
    : consumers(static_cast<int32_t>(form.getBlockThreads().value_or(kc::abi::warp_size))) {
  int64_t largestSum = 0;
  bool addsDoubles = false;
  form.walk([&](Operation *op) {
    auto fetch = dyn_cast<FetchOp>(op);
    if (const FetcherAttr fetcher = fetch ? fetch.getFetcher() : getFetcher(op)) {
      usesTMA |= fetcher.isTMA();
      copiers = std::max(copiers, static_cast<int32_t>(fetcher.getThreads()));
    }
    auto mma = dyn_cast<MmaOp>(op);
    usesWarpgroups |= (mma && mma.getWarpgroups()) || isa<simt::WarpgroupMmaOp>(op);
    addsDoubles |=
        (mma && mma.getType().getElement() == Element::f64) || isa<simt::DoubleMmaOp>(op);
    if (mma || isa<simt::WarpgroupMmaOp>(op))
      largestSum = std::max<int64_t>(largestSum, mma ? mma.getType().getSize() / consumers
                                                     : op->getNumResults());
  });
  hasScout = llvm::any_of(form.getOps<ChannelOp>(), std::mem_fn(&ChannelOp::isScouted));
  if (auto roles = form.getOps<RolesOp>(); !roles.empty())
    for (const int32_t threads : (*roles.begin()).getThreads().drop_front())
      threads == 1 ? usesTMA = true : copiers = threads;

  // Sums of double take as many registers as those of warpgroups.
  movesRegisters =
      usesWarpgroups ||
      (addsDoubles &&
       llvm::is_contained({1 * simt::warpgroupThreads, 2 * simt::warpgroupThreads}, consumers) &&
       simt::getTarget(form).has(simt::Capability::warpgroups));

  // Each of a multiprocessor's four schedulers has 512 registers for a lane, and deals out eights.
  constexpr int32_t all = 512, unit = 8, most = 256;
  const int32_t warpgroups = llvm::divideCeilSigned(countThreads(), simt::warpgroupThreads);
  const int32_t atLaunch = std::min(most, (all / blocks / warpgroups) & -unit);
  consumerRegisters = loaderRegisters = atLaunch;
  if (!movesRegisters)
    return;
  // Gathering threads keep an address for each of their rows, and small sums can spare them more.
  constexpr int32_t smallSum = 16;
  int32_t leastForLoaders = 32;
  if (copiers == simt::warpgroupThreads)
    leastForLoaders = largestSum <= smallSum && atLaunch >= 128 ? 96 : 56;
  const int32_t pool = atLaunch * warpgroups;
  consumerRegisters = std::min(most, ((pool - leastForLoaders) / (warpgroups - 1)) & -unit);
  loaderRegisters = pool - consumerRegisters * (warpgroups - 1);
}

bool RolePlan::hasTMARole() const { return usesTMA && copiers < simt::warpgroupThreads; }

int32_t RolePlan::countThreads() const {
  if (movesRegisters)
    return consumers + simt::warpgroupThreads;
  return consumers + copiers + (hasTMARole() ? kc::abi::warp_size : 0);
}

} // namespace kernelc::tile
