// What several passes ask of a tile kernel, or add to it.

#include "kc/abi.h"
#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Tile/IR/Hopper.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

SmallVector<simt::KernelOp> getTileKernels(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<simt::KernelOp>(), [](simt::KernelOp kernel) {
    return isTileKernel(kernel) && !kernel.getLaunchCheck();
  });
}

SmallVector<simt::KernelOp> getHopperForms(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<simt::KernelOp>(), isHopperForm);
}

SmallVector<Operation *> getWork(simt::KernelOp kernel) {
  SmallVector<Operation *> work;
  for (Operation &op : kernel.getBody().front().without_terminator())
    if (!isa<simt::BufferOpInterface>(op))
      work.push_back(&op);
  return work;
}

Operation *getEnclosingBody(Operation *op) {
  do
    op = op->getParentOp();
  while (op && !isa<MapOp, ReduceOp, ScanOp>(op));
  return op;
}

Value countPieces(ImplicitLocOpBuilder &builder, Value output, unsigned axis) {
  const int64_t extent = getPiece(output)[axis];
  if (extent == kc::abi::whole_axis)
    return arith::ConstantIntOp::create(builder, 1, 32);
  const Value padded =
      builder.createOrFold<arith::AddIOp>(simt::ExtentOp::create(builder, output, axis),
                                          arith::ConstantIntOp::create(builder, extent - 1, 64));
  return arith::TruncIOp::create(builder, builder.getI32Type(),
                                 builder.createOrFold<arith::DivUIOp>(
                                     padded, arith::ConstantIntOp::create(builder, extent, 64)));
}

Value getFirstOfWarp(ImplicitLocOpBuilder &builder) {
  const Value thread = simt::ThreadIdOp::create(builder, simt::Axis::x);
  return simt::ShuffleOp::create(builder, simt::ShuffleMode::index, thread,
                                 arith::ConstantIntOp::create(builder, 0, 32));
}

bool dependsOnScalarsAlone(Operation *op) {
  DependenceClosure needs;
  needs.add(op);
  return llvm::all_of(needs.getOps(), [&](Operation *source) {
    if (isa<MapOp, ReduceOp, ScanOp>(source->getParentOp()))
      return false;
    if (auto load = dyn_cast<simt::LoadOp>(source))
      return load.getBuffer().getType().isReadOnly();
    return source == op || isa<IndexOp, scf::IfOp, scf::ForOp, scf::WhileOp>(source) ||
           (!isa<TileDialect>(source->getDialect()) && isMemoryEffectFree(source));
  });
}

Value createScratch(simt::KernelOp kernel, int64_t bytes) {
  auto builder = OpBuilder::atBlockBegin(&kernel.getBody().front());
  return simt::SharedOp::create(builder, kernel.getLoc(),
                                builder.getType<simt::BufferType>(simt::Memory::shared, bytes, 1),
                                "scratch", kc::abi::vector_bytes);
}

} // namespace kernelc::tile
