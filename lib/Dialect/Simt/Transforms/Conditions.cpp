// `a && b` arrives as one branch inside another. As one condition it can be merged with its like,
// and a GPU can predicate what it guards.

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_JOINCONDITIONSPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// The most ops that are worth computing in vain.
static constexpr unsigned maxSpeculatedOps = 12;

static bool isCheap(Operation &op) {
  return isPure(&op) && (isa<ExtentOp, ThreadIdOp, BlockIdOp, BlockDimOp, GridDimOp>(op) ||
                         (isa<arith::ArithDialect>(op.getDialect()) &&
                          !isa<arith::DivFOp, arith::RemSIOp, arith::RemUIOp>(op)));
}

/// Empties a branch that holds only the next part of a condition. Canonicalisation does the rest.
static LogicalResult speculateCondition(scf::IfOp branch, PatternRewriter &rewriter) {
  const bool givesCondition =
      branch.getNumResults() > 0 &&
      llvm::all_of(branch.getResultTypes(), [](Type type) { return type.isInteger(1); });
  SmallVector<Operation *> moved;
  bool guardsBranch = false;
  for (Region &region : branch->getRegions()) {
    for (Block &block : region) {
      for (Operation &op : block.without_terminator()) {
        if (isCheap(op))
          moved.push_back(&op);
        else if (isa<scf::IfOp>(op) && op.getNextNode() == branch.thenYield())
          guardsBranch = true;
        else
          return failure();
      }
    }
  }
  if (moved.empty() || moved.size() > maxSpeculatedOps || !(givesCondition || guardsBranch))
    return failure();
  for (Operation *op : moved)
    rewriter.moveOpBefore(op, branch);
  return success();
}

namespace {

struct JoinConditionsPass : impl::JoinConditionsPassBase<JoinConditionsPass> {
  void runOnOperation() override {
    if (getOperation().walk([](scf::IfOp) { return WalkResult::interrupt(); }).wasInterrupted())
      cleanUp(getOperation(),
              [](RewritePatternSet &patterns) { patterns.add(speculateCondition); });
  }
};

} // namespace
} // namespace kernelc::simt
