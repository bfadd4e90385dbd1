// Canonicalisation, and the removal of what only a debugger needs.

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Support/TaggedDiagnostic.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_STRIPDEBUGPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

namespace {

/// MLIR folds constants modulo 2^n, which would change what a requirement says.
struct OverflowReporter : RewriterBase::Listener {
  static bool overflows(Operation *op) {
    auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
    APInt left;
    APInt right;
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) || !flagged.hasNoSignedWrap() ||
        !matchPattern(op->getOperand(0), m_ConstantInt(&left)) ||
        !matchPattern(op->getOperand(1), m_ConstantInt(&right)))
      return false;
    bool wraps = false;
    if (isa<arith::MulIOp>(op))
      (void)left.smul_ov(right, wraps);
    else
      (void)(isa<arith::AddIOp>(op) ? left.sadd_ov(right, wraps) : left.ssub_ov(right, wraps));
    return wraps;
  }

  void notifyOperationReplaced(Operation *op, ValueRange) override {
    if (!overflows(op))
      return;
    DependenceClosure needs;
    op->getParentOfType<KernelOp>().walk([&](RequireOp require) { needs.add(require); });
    if (needs.contains(op))
      emitUserError(op->getLoc(), Tag::Contract)
          << "these constants overflow, and a requirement depends on them; "
             "make one a kc::Index";
  }
};

} // namespace

void cleanUp(Operation *op, function_ref<void(RewritePatternSet &)> extra) {
  MLIRContext *context = op->getContext();
  RewritePatternSet patterns(context);
  for (const RegisteredOperationName name : context->getRegisteredOperations())
    if (name.getDialectNamespace() != "nvvm")
      name.getCanonicalizationPatterns(patterns, context);
  // Merging the constants of `n + a + b` may wrap, and a requirement is evaluated without overflow.
  const bool hasRequirements =
      op->walk([](RequireOp) { return WalkResult::interrupt(); }).wasInterrupted();
  if (hasRequirements)
    llvm::erase_if(patterns.getNativePatterns(),
                   [](const std::unique_ptr<RewritePattern> &pattern) {
                     const std::optional<OperationName> root = pattern->getRootKind();
                     return root && pattern->getDebugName().contains("Constant") &&
                            llvm::is_contained({"arith.addi", "arith.subi", "arith.muli"},
                                               root->getStringRef());
                   });
  if (extra)
    extra(patterns);
  const FrozenRewritePatternSet frozen(std::move(patterns));

  // Merging identical blocks would merge accesses from different lines.
  GreedyRewriteConfig config;
  config.setUseTopDownTraversal().setRegionSimplificationLevel(GreedySimplifyRegionLevel::Normal);
  OverflowReporter reporter;
  if (hasRequirements)
    config.setListener(&reporter);
  IRRewriter rewriter(context);
  constexpr unsigned maxRounds = 4;
  bool changed = true;
  for (unsigned round = 0; changed && round < maxRounds; ++round) {
    (void)applyPatternsGreedily(op, frozen, config);
    DominanceInfo dominance(op);
    eliminateCommonSubExpressions(rewriter, dominance, op, &changed);
  }
}

namespace {

struct StripDebugPass : impl::StripDebugPassBase<StripDebugPass> {
  void runOnOperation() override {
    bool changed = false;
    getOperation().walk([&](Operation *op) {
      if (isDebugOp(op)) {
        op->erase();
        changed = true;
      }
    });
    if (changed)
      cleanUp(getOperation(), populateLoopPatterns);
  }
};

} // namespace
} // namespace kernelc::simt
