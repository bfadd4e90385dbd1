// A thread stalls at the first use of a load, and ptxas moves no later load ahead of that across a
// branch. Divisions, square roots and the math library all branch.

#include "Accesses.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_HOISTLOADSPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// What is loaded early stays in registers meanwhile.
static constexpr int64_t maxGroupBytes = 32;

/// What `op` loads from inputs, if it does nothing else and waits for none of it; else 0.
static int64_t getLoadedBytes(Operation *op) {
  if (auto load = dyn_cast<LoadOp>(op))
    return load.getBuffer().getType().getMemory() == Memory::input
               ? std::max<int64_t>(getStoredBytes(load.getType()), 4)
               : 0;
  if (!isa<scf::IfOp>(op))
    return 0;
  int64_t bytes = 0;
  for (Region &region : op->getRegions()) {
    for (Operation &inner : region.getOps()) {
      if (canSpeculate(&inner))
        continue;
      const int64_t own = getLoadedBytes(&inner);
      if (own == 0 || !llvm::all_of(inner.getUsers(), llvm::IsaPred<scf::YieldOp>))
        return 0;
      bytes += own;
    }
  }
  return bytes;
}

/// Whether a load must stay behind `op`: it may be a check that guards the load, or never end.
static bool holdsLoadsBack(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        const bool isPlain = isa<LoadOp, StoreOp, scf::IfOp>(inner) ||
                             (inner->getNumRegions() == 0 && isMemoryEffectFree(inner));
        return isPlain && !isCollective(inner) ? WalkResult::advance() : WalkResult::interrupt();
      })
      .wasInterrupted();
}

static bool branches(Operation *op) {
  return isa<scf::IfOp, MathOp, arith::DivFOp, LLVM::SqrtOp>(op);
}

static SmallVector<Value> getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs.takeVector();
}

namespace {

/// Loads that are under way together.
class Group {
public:
  explicit Group(Operation *first) : loads{first}, bytes(getLoadedBytes(first)) {}

  /// Makes `load` a member if it can be. It moves only if it would otherwise start late.
  bool admit(Operation *load);
  /// Takes the loads with which a side of `branch` begins, under a guard of their own.
  void peel(scf::IfOp branch, Block &side);
  /// To be told of each op after the first load that is no member.
  void pass(Operation *op) { followsBranch |= branches(op); }

  bool hasMoved() const { return moved; }

private:
  bool isAwaitedBefore(Operation *op) const;
  bool areAvailable(ValueRange values) const {
    return succeeded(getOpsToHoist(values, loads.front()));
  }

  SmallVector<Operation *> loads;
  int64_t bytes;
  bool followsBranch = false;
  bool moved = false;
};

} // namespace

bool Group::isAwaitedBefore(Operation *op) const {
  return llvm::any_of(loads, [&](Operation *load) {
    return llvm::any_of(load->getUsers(), [&](Operation *user) {
      return op->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(op);
    });
  });
}

bool Group::admit(Operation *load) {
  const int64_t own = getLoadedBytes(load);
  if (bytes + own > maxGroupBytes)
    return false;
  const auto needed = getOpsToHoist(getInputs(load), loads.front());
  if (failed(needed))
    return false;
  if ((followsBranch || branches(load)) && isAwaitedBefore(load)) {
    for (Operation *op : *needed)
      op->moveBefore(loads.front());
    // Behind the members that are in time themselves.
    load->moveAfter(*llvm::find_if(llvm::reverse(loads), [&](Operation *member) {
      return member == loads.front() || !isAwaitedBefore(member);
    }));
    moved = true;
  }
  loads.push_back(load);
  bytes += own;
  return true;
}

void Group::peel(scf::IfOp branch, Block &side) {
  if (!isAwaitedBefore(branch) || !areAvailable(branch.getCondition()))
    return;
  SetVector<Operation *> early;
  SmallVector<Value> loaded;
  int64_t room = maxGroupBytes - bytes;
  for (Operation &op : side.without_terminator()) {
    if (holdsLoadsBack(&op))
      break;
    const int64_t own = getLoadedBytes(&op);
    auto isEarly = [&](Value input) {
      return input.getParentBlock() == &side
                 ? early.contains(input.getDefiningOp()) && !llvm::is_contained(loaded, input)
                 : areAvailable(input);
    };
    if ((own == 0 && !canSpeculate(&op)) || own > room || !llvm::all_of(getInputs(&op), isEarly))
      continue;
    early.insert(&op);
    room -= own;
    if (own > 0)
      llvm::append_range(loaded, op.getResults());
  }
  if (loaded.empty())
    return;

  const Location loc = branch.getLoc();
  OpBuilder builder(branch);
  auto guard = scf::IfOp::create(builder, loc, ValueRange(loaded).getTypes(), branch.getCondition(),
                                 /*addThenBlock=*/true, /*addElseBlock=*/true);
  const bool isThen = &side == branch.thenBlock();
  builder.setInsertionPointToEnd(isThen ? guard.thenBlock() : guard.elseBlock());
  IRMapping mapping;
  for (Operation *op : early)
    builder.clone(*op, mapping);
  scf::YieldOp::create(builder, loc, llvm::map_to_vector(loaded, [&](Value value) {
                         return mapping.lookup(value);
                       }));
  builder.setInsertionPointToEnd(isThen ? guard.elseBlock() : guard.thenBlock());
  scf::YieldOp::create(builder, loc, llvm::map_to_vector(loaded, [&](Value value) -> Value {
                         return LLVM::ZeroOp::create(builder, loc, value.getType());
                       }));
  for (auto [original, result] : llvm::zip(loaded, guard.getResults()))
    original.replaceAllUsesWith(result);
  for (Operation *op : llvm::reverse(early))
    if (op->use_empty())
      op->erase();
  admit(guard);
}

static bool hoistLoads(Block &block) {
  // A load that must wait for one group may still join a later one.
  constexpr size_t maxOpenGroups = 3;
  SmallVector<Group> groups;
  size_t closed = 0;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    closed = std::max(closed, groups.size() - std::min(groups.size(), maxOpenGroups));
    const MutableArrayRef<Group> open = MutableArrayRef(groups).drop_front(closed);
    if (getLoadedBytes(&op) > 0) {
      if (llvm::none_of(open, [&](Group &group) { return group.admit(&op); }))
        groups.emplace_back(&op);
      continue;
    }
    for (Group &group : open) {
      if (auto branch = dyn_cast<scf::IfOp>(op))
        for (Region &region : op.getRegions())
          for (Block &side : region)
            group.peel(branch, side);
      group.pass(&op);
    }
    if (!open.empty() && holdsLoadsBack(&op))
      closed = groups.size();
  }
  return llvm::any_of(groups, [](const Group &group) { return group.hasMoved(); });
}

namespace {

struct HoistLoadsPass : impl::HoistLoadsPassBase<HoistLoadsPass> {
  void runOnOperation() override {
    hoistParamLoads(getOperation());
    bool changed = false;
    getOperation().walk([&](Block *block) { changed |= hoistLoads(*block); });
    if (changed)
      cleanUp(getOperation());
  }
};

} // namespace
} // namespace kernelc::simt
