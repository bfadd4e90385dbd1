// Canonicalisation, and the removal of what only a debugger needs.

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_STRIPDEBUGPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

void cleanUp(Operation *op, function_ref<void(RewritePatternSet &)> extra) {
  MLIRContext *context = op->getContext();
  RewritePatternSet patterns(context);
  for (const RegisteredOperationName name : context->getRegisteredOperations())
    if (name.getDialectNamespace() != "nvvm")
      name.getCanonicalizationPatterns(patterns, context);
  // Merging the constants of `n + a + b` may wrap, and a requirement is evaluated without overflow.
  if (op->walk([](RequireOp) { return WalkResult::interrupt(); }).wasInterrupted())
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
