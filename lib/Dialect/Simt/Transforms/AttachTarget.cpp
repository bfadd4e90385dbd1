#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_ATTACHTARGETPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

namespace {

struct AttachTargetPass : impl::AttachTargetPassBase<AttachTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    llvm::Expected<Architecture> architecture = Architecture::parse(arch);
    if (!architecture) {
      emitError(getOperation().getLoc(), toString(architecture.takeError()));
      return signalPassFailure();
    }
    setMark<TargetMark>(getOperation(), describeTarget(&getContext(), *architecture));
  }
};

} // namespace
} // namespace kernelc::simt
