#include "kernelc/Dialect/Simt/IR/Locations.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_NUMBERSITESPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

static SiteAttr describeSite(Operation *op) {
  // In a proved kernel, a race or a divergence shows a fault of the prover.
  Fault fault =
      hasMark<ProvedMark>(op->getParentOfType<KernelOp>()) ? Fault::claim : Fault::divergence;
  StringRef what = spansWarps(op) ? "not every thread of the block reached this barrier"
                                  : "not every thread of the warp reached this collective";
  if (auto check = dyn_cast<CheckOp>(op)) {
    fault = check.getFault();
    what = check.getWhat();
  } else if (auto claim = dyn_cast<ClaimFunctionOp>(op)) {
    fault = Fault::claim;
    what = claim.getWhat();
  }
  const Frame place = getUserFrame(op);
  return SiteAttr::get(op->getContext(), fault, what,
                       op->getParentOfType<KernelOp>().getSourceName(), place.file, place.line);
}

static bool isSanitizedAccess(Operation *op) {
  return isa<MemoryRangeOpInterface, AtomicRunOp>(op) &&
         op->getParentOfType<KernelOp>().getSanitized();
}

namespace {

struct NumberSitesPass : impl::NumberSitesPassBase<NumberSitesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Builder builder(module);
    SmallVector<Attribute> sites;
    if (const ArrayAttr known = getMark<SitesMark>(module))
      llvm::append_range(sites, known);
    DenseMap<Attribute, int64_t> numbers;
    module.walk([&](Operation *op) {
      if (hasMark<SiteMark>(op) ||
          !(isa<CheckOp, ClaimFunctionOp, MBarrierWaitOp, TensorLoadOp, TensorStoreOp>(op) ||
            isCollective(op) || isSanitizedAccess(op)))
        return;
      const Attribute site = describeSite(op);
      // Two barriers on one line are still two barriers.
      auto [known, isNew] = numbers.try_emplace(site, sites.size());
      if (isNew || isCollective(op)) {
        known->second = static_cast<int64_t>(sites.size());
        sites.push_back(site);
      }
      setMark<SiteMark>(op, builder.getI64IntegerAttr(known->second));
    });
    setMark<SitesMark>(module, builder.getArrayAttr(sites));
  }
};

} // namespace
} // namespace kernelc::simt
