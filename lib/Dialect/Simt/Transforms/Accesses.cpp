#include "Accesses.h"

#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Analysis/LinearForm.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kernelc::simt {

template <typename Root> static void count(Contents &contents, Root *root, Operation *ownLoop) {
  root->walk([&](Operation *op) {
    auto access = dyn_cast<AccessOpInterface>(op);
    contents.accessesSlice |= access && access.getBuffer().getType().isSlice();
    contents.isComplex = ++contents.ops > maxCopiedOps || isCollective(op) ||
                         (op != ownLoop && isa<LoopLikeOpInterface>(op));
    return contents.isComplex ? WalkResult::interrupt() : WalkResult::advance();
  });
}

Contents::Contents(Operation *root) { count(*this, root, root); }

Contents::Contents(Block *block) {
  if (block)
    count(*this, block, nullptr);
}

bool areNeighbours(AccessOpInterface a, AccessOpInterface b) {
  if (a->getName() != b->getName() || a.getBuffer() != b.getBuffer() ||
      !a.getBuffer().getType().isSlice() ||
      !llvm::equal(a.getIndices().drop_back(), b.getIndices().drop_back()))
    return false;
  auto position = [](AccessOpInterface access) {
    LinearForm form(access.getOffset());
    form.add(access.getIndices().back(), access.getBuffer().getType().getElementBytes());
    return form;
  };
  const std::optional<int64_t> distance = position(a).getDistance(position(b));
  return distance && *distance != 0 && *distance > -kc::abi::vector_bytes &&
         *distance < kc::abi::vector_bytes;
}

void hoistParamLoads(KernelOp kernel) {
  kernel.walk([](LoadOp load) {
    if (!readsFixedParam(load))
      return;
    const int64_t offset = getConstantIntValue(load.getOffset()).value_or(-1);
    if (offset < 0 ||
        offset > load.getBuffer().getType().getBytes() - getStoredBytes(load.getType()))
      return;
    load->moveAfter(load.getBuffer().getDefiningOp());
    OpBuilder builder(load);
    load.getOffsetMutable().assign(
        arith::ConstantIntOp::create(builder, load.getLoc(), offset, 64));
  });
}

} // namespace kernelc::simt
