#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_JOINCOLLECTIVESPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// Null unless it stands in the block itself, and concerns only a warp.
static CollectiveOpInterface findFirstCollective(Block &block) {
  for (Operation &op : block) {
    if (!op.walk([](CollectiveOpInterface) { return WalkResult::interrupt(); }).wasInterrupted())
      continue;
    auto collective = dyn_cast<CollectiveOpInterface>(op);
    return collective && collective.getScope() == CollectiveScope::warp ? collective : nullptr;
  }
  return nullptr;
}

/// What `collective` and the ops after it use of the ops before it.
static SmallVector<Value> findValuesAcross(Operation *collective) {
  Block *block = collective->getBlock();
  SmallVector<Value> across;
  for (Operation &op : llvm::make_range(block->begin(), collective->getIterator()))
    for (const Value result : op.getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !block->findAncestorOpInBlock(*user)->isBeforeInBlock(collective);
          }))
        across.push_back(result);
  return across;
}

/// Moves the first collectives of both arms ahead of `branch`, with all that precedes them.
static bool joinFirstCollectives(scf::IfOp branch) {
  if (!branch.elseBlock())
    return false;
  std::array<CollectiveOpInterface, 2> arms{findFirstCollective(*branch.thenBlock()),
                                            findFirstCollective(*branch.elseBlock())};
  if (!arms[0] || !arms[1] || arms[0]->getName() != arms[1]->getName() ||
      arms[0].getMask() != arms[1].getMask() ||
      arms[0]->getPropertiesAsAttribute() != arms[1]->getPropertiesAsAttribute())
    return false;

  const std::array<SmallVector<Value>, 2> across{findValuesAcross(arms[0]),
                                                 findValuesAcross(arms[1])};
  const auto all = llvm::to_vector_of<Value>(llvm::concat<const Value>(across[0], across[1]));
  ImplicitLocOpBuilder builder(branch.getLoc(), branch);
  auto before = scf::IfOp::create(builder, ValueRange(all).getTypes(), branch.getCondition(),
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (const unsigned side : {0, 1}) {
    Block &from = *arms[side]->getBlock(), &to = before->getRegion(side).front();
    to.getOperations().splice(to.end(), from.getOperations(), from.begin(),
                              arms[side]->getIterator());
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(&to);
    scf::YieldOp::create(builder, llvm::map_to_vector(all, [&](Value value) -> Value {
                           if (value.getParentBlock() == &to)
                             return value;
                           return ub::PoisonOp::create(builder, value.getType());
                         }));
  }
  for (auto [value, result] : llvm::zip(all, before.getResults()))
    Value(value).replaceUsesWithIf(
        result, [&](OpOperand &use) { return branch->isAncestor(use.getOwner()); });

  for (auto [mine, theirs] : llvm::zip(arms[0]->getOpOperands(), arms[1]->getOperands()))
    mine.set(builder.createOrFold<arith::SelectOp>(branch.getCondition(), mine.get(), theirs));
  arms[0]->moveBefore(branch);
  arms[1]->replaceAllUsesWith(arms[0]);
  arms[1]->erase();
  return true;
}

namespace {

struct JoinCollectivesPass : impl::JoinCollectivesPassBase<JoinCollectivesPass> {
  void runOnOperation() override {
    // Inner branches come first, so a chain of `else if` ends with one collective.
    getOperation().walk([](scf::IfOp branch) {
      while (joinFirstCollectives(branch)) {
      }
    });
  }
};

} // namespace
} // namespace kernelc::simt
