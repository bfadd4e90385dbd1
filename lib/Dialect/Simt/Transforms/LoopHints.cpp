// `#pragma unroll` crosses structuring as an op, and then rides on its loop down to LLVM.

#include "kernelc/Dialect/Simt/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::simt {

/// The name under which MLIR hands an `#llvm.loop_annotation` from a loop to its branch.
static constexpr StringLiteral loopHintAttrName = "loop_annotation";

void setUnrollHint(Operation *loop, uint32_t count) {
  MLIRContext *context = loop->getContext();
  Builder builder(context);
  // "Not disabled" asks for as much as possible, and unlike "full" accepts any trip count.
  const auto unroll = LLVM::LoopUnrollAttr::get(
      context, count <= 1 ? builder.getBoolAttr(count == 1) : BoolAttr(),
      count > 1 ? builder.getI32IntegerAttr(static_cast<int32_t>(count)) : IntegerAttr(), {}, {},
      {}, {}, {});
  loop->setAttr(loopHintAttrName,
                LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, unroll, {}, {}, {}, {}, {}, {},
                                              {}, {}, {}, {}, {}));
}

void dropUnrollHint(Operation *loop) { loop->removeAttr(loopHintAttrName); }

void attachLoopHints(KernelOp kernel) {
  kernel.walk([](UnrollHintOp hint) {
    if (auto loop = hint->getParentOfType<LoopLikeOpInterface>())
      setUnrollHint(loop, hint.getCount());
    hint.erase();
  });
}

std::optional<uint32_t> getUnrollHint(Operation *loop) {
  auto annotation = loop->getAttrOfType<LLVM::LoopAnnotationAttr>(loopHintAttrName);
  const LLVM::LoopUnrollAttr unroll = annotation ? annotation.getUnroll() : nullptr;
  if (!unroll)
    return std::nullopt;
  if (unroll.getCount())
    return unroll.getCount().getInt();
  return unroll.getDisable() && unroll.getDisable().getValue() ? 1 : 0;
}

} // namespace kernelc::simt
