#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Support/TaggedDiagnostic.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

#include "llvm/ADT/PostOrderIterator.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_STRUCTUREPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// Takes one case off a switch that structuring made, so that analyses meet only `scf.if`.
static LogicalResult switchToIf(scf::IndexSwitchOp op, PatternRewriter &rewriter) {
  auto cast = op.getArg().getDefiningOp<arith::IndexCastUIOp>();
  if (!cast || op.getNumCases() == 0)
    return failure();
  const Location loc = op.getLoc();
  const Value first =
      arith::ConstantIntOp::create(rewriter, loc, cast.getIn().getType(), op.getCases()[0]);
  const Value isFirst =
      arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::eq, cast.getIn(), first);
  auto branch =
      scf::IfOp::create(rewriter, loc, op.getResultTypes(), isFirst, /*addThenBlock=*/false,
                        /*addElseBlock=*/false);
  auto move = [&](Region &from, Region &to) { rewriter.inlineRegionBefore(from, to, to.end()); };
  move(op.getCaseRegions()[0], branch.getThenRegion());
  if (op.getNumCases() == 1) {
    move(op.getDefaultRegion(), branch.getElseRegion());
  } else {
    rewriter.createBlock(&branch.getElseRegion());
    auto rest = scf::IndexSwitchOp::create(rewriter, loc, op.getResultTypes(), op.getArg(),
                                           op.getCases().drop_front(), op.getNumCases() - 1);
    move(op.getDefaultRegion(), rest.getDefaultRegion());
    for (auto [from, to] : llvm::zip(op.getCaseRegions().drop_front(), rest.getCaseRegions()))
      move(from, to);
    scf::YieldOp::create(rewriter, loc, rest.getResults());
  }
  rewriter.replaceOp(op, branch);
  return success();
}

/// Reads one field of a struct that the host's calling convention packed into an integer.
static LogicalResult narrowParamLoad(arith::TruncIOp trunc, PatternRewriter &rewriter) {
  Value packed = trunc.getIn();
  APInt shift(64, 0);
  if (auto shifted = packed.getDefiningOp<arith::ShRUIOp>())
    if (matchPattern(shifted.getRhs(), m_ConstantInt(&shift)))
      packed = shifted.getLhs();
  auto load = packed.getDefiningOp<LoadOp>();
  auto param = load ? load.getBuffer().getDefiningOp<ParamOp>() : nullptr;
  if (!param || !param.getAggregate() || !trunc.getType().isInteger())
    return failure();
  // A number that is also used whole is one field, whose halves must stay related to it.
  if (llvm::any_of(packed.getUsers(), llvm::IsaPred<arith::CmpIOp, arith::AddIOp, arith::SubIOp,
                                                    arith::MulIOp, arith::DivSIOp, arith::DivUIOp>))
    return failure();
  const uint64_t low = shift.getLimitedValue(1024);
  const unsigned width = trunc.getType().getIntOrFloatBitWidth();
  if (low % 8 != 0 || width % 8 != 0 || low + width > load.getType().getIntOrFloatBitWidth())
    return failure();
  const Value skip =
      arith::ConstantIntOp::create(rewriter, load.getLoc(), static_cast<int64_t>(low / 8), 64);
  rewriter.replaceOpWithNewOp<LoadOp>(
      trunc, trunc.getType(), load.getBuffer(), ValueRange(),
      arith::AddIOp::create(rewriter, load.getLoc(), load.getOffset(), skip),
      llvm::MinAlign(load.getAlignment(), low / 8));
  return success();
}

/// `if (c) { check(d) }` is `check(!c || d)`, which is what `assert(a || b)` comes to.
static LogicalResult unguardCheck(scf::IfOp branch, PatternRewriter &rewriter) {
  if (branch.getNumResults() > 0)
    return failure();
  auto isEmpty = [](Block *block) { return !block || llvm::hasSingleElement(*block); };
  const bool inThen = isEmpty(branch.elseBlock());
  Block *block = inThen ? branch.thenBlock() : branch.elseBlock();
  auto check = dyn_cast_or_null<CheckOp>(block->getTerminator()->getPrevNode());
  if (!check || (!inThen && !isEmpty(branch.thenBlock())) ||
      !std::all_of(block->begin(), check->getIterator(),
                   [](Operation &op) { return canSpeculate(&op); }))
    return failure();
  const Location loc = check.getLoc();
  Value skipped = branch.getCondition();
  if (inThen)
    skipped = arith::XOrIOp::create(rewriter, loc, skipped,
                                    arith::ConstantIntOp::create(rewriter, loc, 1, 1));
  rewriter.eraseOp(block->getTerminator());
  rewriter.inlineBlockBefore(block, branch);
  rewriter.setInsertionPoint(check);
  const Value holds = arith::OrIOp::create(rewriter, loc, skipped, check.getCondition());
  rewriter.modifyOpInPlace(check, [&] { check.getConditionMutable().assign(holds); });
  rewriter.eraseOp(branch);
  return success();
}

/// Joins that lead on to each other without dominating, as cases that fall through do, become ever
/// deeper branches. The time and the memory for that grow with the cube of their number.
static LogicalResult checkJoinChains(Region &body, DominanceInfo &dominance) {
  constexpr unsigned maxChain = 64;
  if (body.hasOneBlock())
    return success();
  DenseMap<Block *, unsigned> chains;
  for (Block *join : llvm::ReversePostOrderTraversal<Block *>(&body.front())) {
    if (join->getUniquePredecessor() || join->isEntryBlock())
      continue;
    const DominanceInfoNode *fork = dominance.getNode(join)->getIDom();
    unsigned longest = 0;
    for (Block *from : join->getPredecessors()) {
      const DominanceInfoNode *node = dominance.getNode(from);
      while (node && node != fork && node->getIDom() != fork)
        node = node->getIDom();
      if (node && node != fork)
        longest = std::max(longest, chains.lookup(node->getBlock()));
    }
    if ((chains[join] = longest + 1) > maxChain)
      return emitUserError(join->front().getLoc(), Tag::Unsupported)
             << "too many cases or labels fall through into each other here";
  }
  return success();
}

namespace {

struct KernelStructuring : ControlFlowToSCFTransformation {
  FailureOr<Operation *> createUnreachableTerminator(Location loc, OpBuilder &builder,
                                                     Region &) override {
    return ReturnOp::create(builder, loc).getOperation();
  }
};

struct StructurePass : impl::StructurePassBase<StructurePass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    KernelStructuring structuring;
    DominanceInfo &dominance = getAnalysis<DominanceInfo>();
    if (failed(checkJoinChains(kernel.getBody(), dominance)) ||
        failed(transformCFGToSCF(kernel.getBody(), structuring, dominance)))
      return signalPassFailure();
    cleanUp(kernel, [](RewritePatternSet &patterns) {
      patterns.add(switchToIf).add(narrowParamLoad).add(unguardCheck);
      populateLoopPatterns(patterns);
    });
    attachLoopHints(kernel);
  }
};

} // namespace
} // namespace kernelc::simt
