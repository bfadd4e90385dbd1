#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Support/TaggedDiagnostic.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_OUTLINELAUNCHCHECKPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

/// What `op` stands for, if the launch cannot know its result.
static std::optional<std::string> describeUnknown(Operation *op) {
  if (isa<ThreadIdOp>(op))
    return "the thread's position";
  if (isa<BlockIdOp>(op))
    return "the block's position";
  if (auto access = dyn_cast<AccessOpInterface>(op)) {
    if (access.getBuffer().getType().getMemory() >= Memory::constant)
      return std::nullopt;
    return "the contents of '" +
           access.getBuffer().getDefiningOp<BufferOpInterface>().getSourceName().str() + "'";
  }
  if (op->getNumRegions() > 0 || isa<RequireOp, BufferOpInterface>(op) ||
      (isMemoryEffectFree(op) && op->getName().getDialectNamespace() != "tile"))
    return std::nullopt;
  return "a value that is computed on the device";
}

static LogicalResult verifyRequirement(RequireOp require) {
  DependenceClosure needs;
  needs.add(require);
  for (Operation *op : needs.getOps()) {
    const std::optional<std::string> unknown = describeUnknown(op);
    if (!unknown)
      continue;
    DependenceClosure control;
    if (!isa<KernelOp>(require->getParentOp()))
      control.add(require->getParentOp());
    InFlightDiagnostic error =
        emitUserError(require.getLoc(), Tag::Contract)
        << (control.contains(op) ? "whether this requirement is reached" : "this requirement")
        << " depends on " << *unknown
        << ", but the launch knows only parameters, extents and its own shape";
    error.attachNote(op->getLoc()) << "it is read here";
    return error;
  }
  return success();
}

static void keepRequirements(KernelOp check) {
  DependenceClosure needs;
  check.walk([&](RequireOp require) { needs.add(require); });
  eraseAllBut(needs, check.getBody());
}

static void outlineLaunchCheck(KernelOp kernel) {
  OpBuilder builder(kernel->getContext());
  builder.setInsertionPointAfter(kernel);
  auto check = cast<KernelOp>(builder.clone(*kernel));
  check.setSymName((kernel.getSymName() + "$check").str());
  check.setLaunchCheck(kernel.getSymName());
  keepRequirements(check);

  DenseMap<Operation *, StringAttr> purposes;
  check.walk([&](RequireOp require) {
    DependenceClosure needs;
    needs.add(require);
    const StringAttr purpose = builder.getStringAttr("evaluating '" + require.getText() + "'");
    for (Operation *op : needs.getOps())
      purposes.try_emplace(op, purpose);
  });
  makeArithmeticExact(check, [&](Operation *op) { return purposes.lookup(op); });

  check.walk([&](RequireOp require) {
    builder.setInsertionPoint(require);
    CheckOp::create(builder, require.getLoc(), require.getCondition(), Fault::require,
                    require.getText(), {});
    require.erase();
  });
  cleanUp(check);
}

namespace {

struct OutlineLaunchCheckPass : impl::OutlineLaunchCheckPassBase<OutlineLaunchCheckPass> {
  void runOnOperation() override {
    for (KernelOp kernel : llvm::to_vector(getOperation().getOps<KernelOp>())) {
      SmallVector<RequireOp> requirements;
      kernel.walk([&](RequireOp require) { requirements.push_back(require); });
      const auto malformed = llvm::count_if(requirements, [&](RequireOp require) {
        if (require->getParentOp() != kernel || !matchPattern(require.getCondition(), m_Zero()))
          return failed(verifyRequirement(require));
        emitUserError(require.getLoc(), Tag::Contract)
            << "this requirement is never met in '" << kernel.getSourceName() << "'";
        return true;
      });
      if (malformed > 0)
        signalPassFailure();
      else if (!requirements.empty())
        outlineLaunchCheck(kernel);
    }
  }
};

} // namespace
} // namespace kernelc::simt
