#include "Steps.h"

#include "kernelc/Dialect/Simt/IR/Hopper.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_RELAYSCALARSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

static bool readsInput(Operation *root) {
  return root
      ->walk([](simt::LoadOp load) { return WalkResult(success(!getSlice(load.getBuffer()))); })
      .wasInterrupted();
}

static bool fitsInMessage(Value value) {
  return value.getType().isIntOrFloat() &&
         llvm::is_contained({1U, 8U, 16U, 32U, 64U}, value.getType().getIntOrFloatBitWidth());
}

static void relay(Operation *loop, simt::KernelOp form) {
  constexpr size_t mostMessages = 16;
  const auto sent = llvm::filter_to_vector(ValueRange(loop->getResults()),
                                           [](Value result) { return !result.use_empty(); });
  if (sent.empty() || sent.size() > mostMessages || !llvm::all_of(sent, fitsInMessage))
    return;
  auto builder = ImplicitLocOpBuilder::atBlockBegin(loop->getLoc(), &form.getBody().front());
  auto channel = ChannelOp::create(builder, "", /*slot_bytes=*/0);
  builder.setInsertionPointAfter(loop);
  auto reserve = ReserveOp::create(builder, channel, builder.getI32IntegerAttr(0), sent);
  CommitOp::create(builder, channel, reserve);
  auto acquire = AcquireOp::create(builder, builder.getI32Type(), ValueRange(sent).getTypes(),
                                   channel, /*fences=*/false);
  ReleaseOp::create(builder, channel, /*keep=*/0, /*fences=*/false);
  for (auto [index, received] : llvm::enumerate(acquire.getReceived()))
    Value(sent[index]).replaceAllUsesExcept(received, reserve);
  addNote(form, "a warp runs ahead through a loop that searches the inputs");
}

static void relayScalars(simt::KernelOp form) {
  if (const RolePlan roles(form); !roles.usesWarpgroups || roles.copiers == simt::warpgroupThreads)
    return;
  SmallVector<Operation *> searches;
  form.walk<WalkOrder::PreOrder>([&](LoopLikeOpInterface loop) {
    if (!isScalarWork(loop))
      return WalkResult::advance();
    // Outside any loop, no role is ahead.
    if (readsInput(loop) && getLoopDepth(loop) > 0)
      searches.push_back(loop);
    return WalkResult::skip();
  });
  for (Operation *loop : searches)
    relay(loop, form);
}

namespace {

struct RelayScalarsPass : impl::RelayScalarsPassBase<RelayScalarsPass> {
  void runOnOperation() override { llvm::for_each(getTMAForms(getOperation()), relayScalars); }
};

} // namespace
} // namespace kernelc::tile
