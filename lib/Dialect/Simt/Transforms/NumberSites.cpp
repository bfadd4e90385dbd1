#include "kernelc/Dialect/Simt/IR/Locations.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Simt/IR/Sites.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_NUMBERSITESPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

static Attribute describeSite(Operation *op) {
  const Frame place = getUserFrame(op);
  Site site{op->getParentOfType<KernelOp>().getSourceName(), place.file,
            op->hasTrait<BlockCollective>()
                ? "not every thread of the block reached this barrier"
                : "not every thread of the warp reached this collective",
            place.line, Fault::divergence};
  if (auto check = dyn_cast<CheckOp>(op)) {
    site.what = check.getWhat();
    site.fault = check.getFault();
  }
  return site.toAttribute(op->getContext());
}

static bool isSanitizedAccess(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<BufferType>) && !isPure(op) &&
         op->getParentOfType<KernelOp>()->hasAttr(sanitizedAttrName);
}

namespace {

struct NumberSitesPass : impl::NumberSitesPassBase<NumberSitesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Builder builder(module);
    SmallVector<Attribute> sites;
    if (auto known = module->getAttrOfType<ArrayAttr>(sitesAttrName))
      llvm::append_range(sites, known);
    DenseMap<Attribute, int64_t> numbers;
    module.walk([&](Operation *op) {
      if (op->hasAttr(siteAttrName) ||
          !(isa<CheckOp, MBarrierWaitOp, TensorLoadOp, TensorStoreOp>(op) || isCollective(op) ||
            isSanitizedAccess(op)))
        return;
      const Attribute site = describeSite(op);
      // Two barriers on one line are still two barriers.
      auto [known, isNew] = numbers.try_emplace(site, sites.size());
      if (isNew || isCollective(op)) {
        known->second = static_cast<int64_t>(sites.size());
        sites.push_back(site);
      }
      op->setAttr(siteAttrName, builder.getI64IntegerAttr(known->second));
    });
    module->setAttr(sitesAttrName, builder.getArrayAttr(sites));
  }
};

} // namespace
} // namespace kernelc::simt
