#include "Accesses.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace kernelc::simt {

#define GEN_PASS_DEF_SPECIALIZESLICESPASS
#include "kernelc/Dialect/Simt/Transforms/Passes.h.inc"

static bool gainsFromAlignment(SliceOp slice) {
  // Neighbours are close in the program too, so a window keeps this linear.
  constexpr size_t window = 16;
  DenseMap<Block *, SmallVector<AccessOpInterface>> earlier;
  for (Operation *user : slice->getUsers()) {
    if (isa<IsAlignedRunOp>(user))
      return true;
    if (!isa<LoadOp, StoreOp>(user))
      continue;
    auto access = cast<AccessOpInterface>(user);
    SmallVector<AccessOpInterface> &others = earlier[user->getBlock()];
    if (getStoredBytes(access.getAccessedType()) > access.getAlignment() ||
        llvm::any_of(ArrayRef(others).take_back(window),
                     [&](AccessOpInterface other) { return areNeighbours(access, other); }))
      return true;
    others.push_back(access);
  }
  return false;
}

static bool canSpecialize(SliceOp slice) {
  // An entry's masks have a bit for each of the first 64 slices.
  return slice.getNumber() < 64 &&
         llvm::any_of(slice->getUsers(), llvm::IsaPred<AccessOpInterface>);
}

namespace {

struct SpecializeSlicesPass : impl::SpecializeSlicesPassBase<SpecializeSlicesPass> {
  void runOnOperation() override {
    for (KernelOp kernel : llvm::to_vector(getOperation().getOps<KernelOp>())) {
      // Tile kernels come with their forms.
      if (kernel.getLaunchCheck() || kernel.getTile() ||
          llvm::none_of(kernel.getOps<SliceOp>(), canSpecialize))
        continue;
      auto dense = cast<KernelOp>(OpBuilder(kernel).clone(*kernel));
      dense.setSymName((kernel.getSymName() + "$dense").str());
      dense.setFormOf(kernel.getSymName());
      for (SliceOp slice : llvm::make_filter_range(dense.getOps<SliceOp>(), canSpecialize)) {
        slice.setDense(true);
        slice.setAligned(gainsFromAlignment(slice));
      }
    }
  }
};

} // namespace
} // namespace kernelc::simt
