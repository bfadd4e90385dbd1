

#include "kc/abi.h"

#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_STARTEARLYPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// Whether `op`, without its regions, is sure to concern only this launch. A check is not: its
/// failure would end the earlier launches too, and hide theirs.
static bool staysInLaunch(Operation *op) {
  if (isa<ExtentOp, BufferOpInterface, BarrierOp, ShuffleOp, scf::IfOp, scf::YieldOp>(op))
    return true;
  const bool hasSlices = llvm::any_of(op->getOperandTypes(), [](Type type) {
    auto buffer = dyn_cast<BufferType>(type);
    return buffer && buffer.isSlice();
  });
  return !hasSlices && !op->hasTrait<OpTrait::IsTerminator>() &&
         (isa<MemoryRangeOpInterface>(op) || isMemoryEffectFree(op));
}

static Value isSmallGrid(ImplicitLocOpBuilder &builder) {
  Value blocks = GridDimOp::create(builder, Axis::x);
  for (const Axis axis : {Axis::y, Axis::z})
    blocks = builder.createOrFold<arith::MulIOp>(blocks, builder.createOrFold<GridDimOp>(axis));
  return arith::CmpIOp::create(
      builder, arith::CmpIPredicate::ule, blocks,
      arith::ConstantIntOp::create(builder, kc::abi::max_early_blocks, 64));
}

static void startEarly(KernelOp form) {
  // Without the read-only cache, SIMT kernels were up to a tenth slower. Inline PTX may use it
  // anyway.
  if (!form.getTile() || form.getLaunchCheck() ||
      form.walk([](PTXOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return;
  const auto first = llvm::find_if(form.getBody().front(), [](Operation &op) {
    return op.walk([](Operation *inner) { return WalkResult(success(staysInLaunch(inner))); })
        .wasInterrupted();
  });
  ImplicitLocOpBuilder builder(form.getLoc(), &*first);
  builder.setInsertionPointToStart(scf::IfOp::create(builder, isSmallGrid(builder)).thenBlock());
  AwaitEarlierOp::create(builder);
  // Any sooner, and the blocks of many later launches crowd onto the first multiprocessors to fall
  // idle.
  AdmitNextOp::create(builder);
}

namespace {

struct StartEarlyPass : impl::StartEarlyPassBase<StartEarlyPass> {
  void runOnOperation() override {
    if (getTarget(getOperation()).has(Capability::early_start))
      llvm::for_each(getOperation().getOps<KernelOp>(), startEarly);
  }
};

} // namespace
} // namespace kernelc::simt
