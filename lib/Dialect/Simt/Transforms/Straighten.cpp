// The passes that put a thread's accesses side by side, where the back end can join and overlap
// them: unrolling, merging guards, and grouping checks.

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Analysis/LinearForm.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_GROUPCHECKSPASS
#define GEN_PASS_DEF_MERGEGUARDSPASS
#define GEN_PASS_DEF_UNROLLPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// The most ops that unrolling or merging may copy at once.
static constexpr uint64_t maxCopiedOps = 1024;
static constexpr uint64_t maxUnrolledTrips = 16;
/// More would keep too many indices in registers.
static constexpr unsigned maxGroupedChecks = 48;

namespace {
/// What a piece of code holds.
struct Contents {
  uint64_t ops = 0;
  bool accessesSlice = false;
  /// A loop or a collective.
  bool isComplex = false;

  void add(Operation *root) {
    root->walk([&](Operation *op) {
      ++ops;
      auto access = dyn_cast<AccessOpInterface>(op);
      accessesSlice |= access && access.getBuffer().getType().isSlice();
      isComplex |= isCollective(op) || (op != root && isa<LoopLikeOpInterface>(op));
    });
  }
};
} // namespace

static void collectConjuncts(Value condition, SmallVectorImpl<Value> &conjuncts) {
  auto both = condition.getDefiningOp<arith::AndIOp>();
  if (!both)
    return conjuncts.push_back(condition);
  collectConjuncts(both.getLhs(), conjuncts);
  collectConjuncts(both.getRhs(), conjuncts);
}

/// Whether two conditions are the same inequalities but for constants.
static bool areSimilar(Value first, Value second) {
  SmallVector<Value> left;
  SmallVector<Value> right;
  collectConjuncts(first, left);
  collectConjuncts(second, right);
  auto margin = [](arith::CmpIOp compare) {
    LinearForm form(compare.getLhs());
    form.add(compare.getRhs(), -1);
    return form;
  };
  return llvm::equal(left, right, [&](Value a, Value b) {
    auto x = a.getDefiningOp<arith::CmpIOp>();
    auto y = b.getDefiningOp<arith::CmpIOp>();
    return a == b ||
           (x && y && x.getPredicate() == y.getPredicate() &&
            x.getPredicate() > arith::CmpIPredicate::ne && margin(x).getDistance(margin(y)));
  });
}

/// The guards from `first` on that can share one test, with their conditions moved before it.
static SmallVector<scf::IfOp> gatherGuards(scf::IfOp first) {
  SmallVector<scf::IfOp> guards;
  Contents all;
  for (Operation *op = first; op; op = op->getNextNode()) {
    all.add(op);
    if (all.isComplex || all.ops > maxCopiedOps || isa<LoopLikeOpInterface>(op))
      break;
    auto guard = dyn_cast<scf::IfOp>(op);
    if (!guard)
      continue;
    Contents guarded;
    for (Operation &inner : *guard.thenBlock())
      guarded.add(&inner);
    const auto needed = getOpsToHoist(guard.getCondition(), first);
    if (!guarded.accessesSlice || failed(needed) ||
        !areSimilar(first.getCondition(), guard.getCondition()))
      break;
    for (Operation *moved : *needed)
      moved->moveBefore(first);
    guards.push_back(guard);
  }
  return guards;
}

static Operation *mergeGuards(ArrayRef<scf::IfOp> guards) {
  Operation *first = guards.front();
  Operation *last = guards.back();
  const SmallVector<Operation *> range(llvm::make_pointer_range(
      llvm::make_range(first->getIterator(), std::next(last->getIterator()))));
  auto isAfter = [&](OpOperand &use) {
    return last->isBeforeInBlock(last->getBlock()->findAncestorOpInBlock(*use.getOwner()));
  };
  SmallVector<Value> escaping;
  for (Operation *op : range)
    for (const Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isAfter))
        escaping.push_back(result);

  const Location loc = first->getLoc();
  OpBuilder builder(first);
  Value all = arith::ConstantIntOp::create(builder, loc, 1, 1);
  for (scf::IfOp guard : guards)
    all = builder.createOrFold<arith::AndIOp>(loc, guard.getCondition(), all);
  auto merged = scf::IfOp::create(builder, loc, ValueRange(escaping).getTypes(), all,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (auto [value, result] : llvm::zip(escaping, merged.getResults()))
    value.replaceUsesWithIf(result, isAfter);

  IRMapping mapping;
  builder.setInsertionPointToEnd(merged.thenBlock());
  const Value always = arith::ConstantIntOp::create(builder, loc, 1, 1);
  for (Operation *op : range) {
    Operation *copy = builder.clone(*op, mapping);
    if (llvm::is_contained(guards, op))
      cast<scf::IfOp>(copy).getConditionMutable().assign(always);
    op->moveBefore(merged.elseBlock(), merged.elseBlock()->end());
  }
  scf::YieldOp::create(builder, loc,
                       llvm::map_to_vector(escaping, [&](Value v) { return mapping.lookup(v); }));
  builder.setInsertionPointToEnd(merged.elseBlock());
  scf::YieldOp::create(builder, loc, escaping);
  return merged;
}

static void groupChecks(Block &block) {
  // The first access since the current group of checks, which later checks move ahead of.
  Operation *anchor = nullptr;
  unsigned grouped = 0;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (isa<LoadOp, StoreOp>(op) || (isMemoryEffectFree(&op) && op.getNumRegions() == 0)) {
      if (!anchor && !isPure(&op))
        anchor = &op;
      continue;
    }
    if (isa<CheckOp>(op) && anchor && grouped < maxGroupedChecks) {
      if (const auto needed = getOpsToHoist(op.getOperands(), anchor); succeeded(needed)) {
        for (Operation *moved : *needed)
          moved->moveBefore(anchor);
        op.moveBefore(anchor);
        ++grouped;
        continue;
      }
    }
    anchor = nullptr;
    grouped = 0;
  }
}

/// Makes a parameter available everywhere, so that no check has to wait for its load.
static void hoistParamLoads(KernelOp kernel) {
  kernel.walk([](LoadOp load) {
    APInt offset;
    BufferType type = load.getBuffer().getType();
    if (type.getMemory() != Memory::param ||
        !matchPattern(load.getOffset(), m_ConstantInt(&offset)) || offset.ugt(type.getBytes()) ||
        offset.getSExtValue() + getStoredBytes(load.getType()) > type.getBytes())
      return;
    load->moveAfter(load.getBuffer().getDefiningOp());
    OpBuilder builder(load);
    load.getOffsetMutable().assign(
        arith::ConstantIntOp::create(builder, load.getLoc(), offset.getSExtValue(), 64));
  });
}

namespace {

struct UnrollPass : impl::UnrollPassBase<UnrollPass> {
  void runOnOperation() override {
    bool changed = false;
    getOperation().walk([&](scf::ForOp loop) {
      const std::optional<APInt> trips = loop.getStaticTripCount();
      const std::optional<uint32_t> hint = getUnrollHint(loop);
      if (!trips || trips->isZero() || trips->ugt(maxUnrolledTrips) ||
          (hint.value_or(0) != 0 && trips->ugt(*hint)))
        return;
      Contents body;
      body.add(loop);
      if (body.accessesSlice && !body.isComplex && body.ops * trips->getZExtValue() <= maxCopiedOps)
        changed |= succeeded(loopUnrollFull(loop));
    });
    if (changed)
      cleanUp(getOperation());
  }
};

struct MergeGuardsPass : impl::MergeGuardsPassBase<MergeGuardsPass> {
  void runOnOperation() override {
    hoistParamLoads(getOperation());
    SmallVector<Block *> blocks;
    getOperation().walk([&](Block *block) { blocks.push_back(block); });
    bool changed = false;
    for (Block *block : blocks) {
      for (Operation *op = &block->front(); op; op = op->getNextNode()) {
        auto first = dyn_cast<scf::IfOp>(op);
        const SmallVector<scf::IfOp> guards =
            first ? gatherGuards(first) : SmallVector<scf::IfOp>();
        if (guards.size() > 1) {
          op = mergeGuards(guards);
          changed = true;
        }
      }
    }
    if (changed)
      cleanUp(getOperation());
  }
};

struct GroupChecksPass : impl::GroupChecksPassBase<GroupChecksPass> {
  void runOnOperation() override {
    hoistParamLoads(getOperation());
    getOperation().walk([](Block *block) { groupChecks(*block); });
  }
};

} // namespace
} // namespace kernelc::simt
