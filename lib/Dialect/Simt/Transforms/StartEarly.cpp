#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_STARTEARLYPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// Whether `op`, without its regions, is sure to concern only this launch. A check is not: its
/// failure would end the earlier launches too, and hide theirs.
static bool staysInLaunch(Operation *op) {
  if (isa<ExtentOp, IsAlignedRunOp, BufferOpInterface, BarrierOp, ShuffleOp, PrecomputedOp,
          scf::IfOp, scf::ForOp, scf::YieldOp>(op))
    return true;
  const bool hasSlices = llvm::any_of(op->getOperandTypes(), [](Type type) {
    auto buffer = dyn_cast<BufferType>(type);
    return buffer && buffer.isSlice();
  });
  return !hasSlices && !op->hasTrait<OpTrait::IsTerminator>() &&
         (isa<MemoryRangeOpInterface, LLVM::AssumeOp, RequireOp>(op) || isMemoryEffectFree(op));
}

/// Adds the inputs that `root` loads from to `inputs`. False if it has any other effect outside the
/// launch.
static bool onlyLoads(Operation *root, SetVector<Value> &inputs) {
  return !root->walk([&](Operation *op) {
                auto load = dyn_cast<LoadOp>(op);
                auto slice = load ? load.getBuffer().getDefiningOp<SliceOp>() : nullptr;
                if (!slice)
                  return WalkResult(success(staysInLaunch(op)));
                inputs.insert(slice);
                return WalkResult(success(slice.getType().getMemory() == Memory::input &&
                                          slice.getNumber() < 64));
              })
              .wasInterrupted();
}

static void startEarly(KernelOp form) {
  // Each costs every thread a test.
  constexpr int32_t mostPoints = 8;
  const SmallVector<SliceOp> slices(form.getOps<SliceOp>());
  // Without the read-only cache, SIMT kernels were up to a tenth slower. Inline PTX may use it
  // anyway.
  if (!form.getTile() || form.getLaunchCheck() || slices.empty() ||
      form.walk([](PTXOp) { return WalkResult::interrupt(); }).wasInterrupted())
    return;
  Block &body = form.getBody().front();
  for (const SliceOp slice : llvm::reverse(slices))
    slice->moveBefore(&body.front());

  SetVector<Value> inputs;
  int32_t points = 0;
  for (Operation &op : body) {
    const size_t known = inputs.size();
    const bool mayGoAhead = onlyLoads(&op, inputs);
    if (mayGoAhead && inputs.size() == known)
      continue;
    const bool isLast = ++points == mostPoints || !mayGoAhead;
    if (isLast)
      for (SliceOp slice : slices)
        if (slice.getType().getMemory() == Memory::input)
          inputs.insert(slice);
    OpBuilder builder(&op);
    AwaitEarlierOp::create(builder, form.getLoc(), points, inputs.getArrayRef().drop_front(known));
    if (isLast)
      return;
  }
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
