// Finds the runs of guards, and the short loops with early exits, that deserve a fast path.

#include "Accesses.h"
#include "FastPath.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_MERGEGUARDSPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// The ops from `first` up to the last guard that resembles those before it.
static SmallVector<Operation *> findRun(scf::IfOp first) {
  FastPath trial(first.getContext());
  SmallVector<Operation *> ops;
  size_t length = 0;
  for (Operation *op = first; !op->hasTrait<OpTrait::IsTerminator>(); op = op->getNextNode()) {
    const size_t guesses = trial.getGuessCount();
    if (isa<LoopLikeOpInterface>(op) || Contents(op).isComplex || !trial.follow(op) ||
        trial.getGuessCount() == 0 || (op != first && !trial.guessesAreAlike(guesses)))
      break;
    ops.push_back(op);
    if (trial.getGuessCount() > guesses)
      length = ops.size();
  }
  ops.resize(length);
  return ops;
}

/// The ops before `guard`, from the earliest neighbour of one of its accesses. The first guard of a
/// run is often gone, because a loop or a branch around it has made the same test.
static SmallVector<Operation *> findLeadIn(scf::IfOp guard) {
  SmallVector<AccessOpInterface> guarded;
  guard.walk([&](AccessOpInterface access) { guarded.push_back(access); });
  SmallVector<Operation *> ops;
  size_t length = 0;
  for (Operation *op = guard->getPrevNode(); op && ops.size() < maxCopiedOps / maxUnrolledTrips;
       op = op->getPrevNode()) {
    if (isa<LoopLikeOpInterface, BufferOpInterface>(op) || Contents(op).isComplex)
      break;
    ops.push_back(op);
    if (auto access = dyn_cast<AccessOpInterface>(op))
      if (llvm::any_of(guarded, [&](AccessOpInterface own) { return areNeighbours(access, own); }))
        length = ops.size();
  }
  return {ops.rend() - length, ops.rend()};
}

/// The branch that took the place of `ops`, or null.
static Operation *addFastPath(ArrayRef<Operation *> ops) {
  FastPath path(ops.front()->getContext());
  if (!llvm::all_of(ops, [&](Operation *op) { return path.follow(op); }) ||
      !path.guessesAreAlike() || (isa<scf::IfOp>(ops.back()) && path.getGuessCount() == 0))
    return nullptr;
  return path.replace(ops);
}

static Operation *addFastPathAt(Operation *op) {
  if (!isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op))
    return nullptr;
  if (const Contents contents(op); contents.isComplex || !contents.accessesSlice)
    return nullptr;
  auto guard = dyn_cast<scf::IfOp>(op);
  if (!guard)
    return getUnrollHint(op).value_or(0) == 0 ? addFastPath(op) : nullptr;
  const SmallVector<Operation *> run = findRun(guard);
  if (run.empty())
    return nullptr;
  SmallVector<Operation *> longer = findLeadIn(guard);
  longer.append(run);
  Operation *merged = longer.size() > run.size() ? addFastPath(longer) : nullptr;
  return merged ? merged : addFastPath(run);
}

static bool addFastPaths(Operation *parent) {
  bool changed = false;
  for (Region &region : parent->getRegions()) {
    for (Block &block : region) {
      for (Operation *op = &block.front(); op; op = op->getNextNode()) {
        Operation *merged = addFastPathAt(op);
        changed |= merged || addFastPaths(op);
        op = merged ? merged : op;
      }
    }
  }
  return changed;
}

namespace {

struct MergeGuardsPass : impl::MergeGuardsPassBase<MergeGuardsPass> {
  void runOnOperation() override {
    hoistParamLoads(getOperation());
    if (addFastPaths(getOperation()))
      cleanUp(getOperation());
  }
};

} // namespace
} // namespace kernelc::simt
