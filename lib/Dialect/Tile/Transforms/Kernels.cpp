// What several passes ask of a tile kernel, or add to it.

#include "Steps.h"

#include "kc/abi.h"

#include "kernelc/Dialect/Tile/Transforms/Passes.h"

using namespace mlir;

namespace kernelc::tile {

SmallVector<simt::KernelOp> getTileKernels(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<simt::KernelOp>(), [](simt::KernelOp kernel) {
    return isTileKernel(kernel) && !kernel.getLaunchCheck();
  });
}

SmallVector<simt::KernelOp> getTMAForms(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<simt::KernelOp>(),
                                [](simt::KernelOp form) { return getForm(form) == Form::tma; });
}

SmallVector<Operation *> getWork(Block &block) {
  SmallVector<Operation *> work;
  for (Operation &op : block.without_terminator())
    if (!isa<simt::BufferOpInterface, ChannelOp>(op))
      work.push_back(&op);
  return work;
}

Operation *getEnclosingBody(Operation *op) {
  do
    op = op->getParentOp();
  while (op && !isa<MapOp, ReduceOp, ScanOp, JoinBlocksOp>(op));
  return op;
}

Value createIota(ImplicitLocOpBuilder &builder, TileType like, unsigned axis) {
  return IotaOp::create(builder, TileType::get(like.getContext(), like.getExtents(), Element::i32),
                        axis);
}

Value countGroups(ImplicitLocOpBuilder &builder, Value offsets) {
  return arith::SubIOp::create(builder, simt::ExtentOp::create(builder, offsets, 0),
                               arith::ConstantIntOp::create(builder, 1, 64));
}

Value countPieces(ImplicitLocOpBuilder &builder, Value output, unsigned axis) {
  const int64_t extent = getPiece(output)[axis];
  if (extent == kc::abi::whole_axis)
    return arith::ConstantIntOp::create(builder, 1, 32);
  const Value padded =
      builder.createOrFold<arith::AddIOp>(simt::ExtentOp::create(builder, output, axis),
                                          arith::ConstantIntOp::create(builder, extent - 1, 64));
  Value count = builder.createOrFold<arith::DivUIOp>(
      padded, arith::ConstantIntOp::create(builder, extent, 64));
  if (const Value offsets = axis == 0 ? getGroupOffsets(output) : nullptr)
    count = arith::AddIOp::create(builder, count, countGroups(builder, offsets));
  return arith::TruncIOp::create(builder, builder.getI32Type(), count);
}

Value getFirstOfWarp(ImplicitLocOpBuilder &builder) {
  const Value thread = simt::ThreadIdOp::create(builder, simt::Axis::x);
  return simt::ShuffleOp::create(builder, simt::ShuffleMode::index, thread,
                                 arith::ConstantIntOp::create(builder, 0, 32));
}

Value createMap(ImplicitLocOpBuilder &builder, TileType type, ValueRange tiles,
                function_ref<Value(ValueRange)> compute) {
  auto map = MapOp::create(builder, type, tiles, builder.getDenseI64ArrayAttr(type.getExtents()));
  const OpBuilder::InsertionGuard guard(builder);
  Block *body = builder.createBlock(&map.getRegion());
  for (const Value tile : tiles)
    body->addArgument(getTileType(tile).getScalarType(), tile.getLoc());
  YieldOp::create(builder, compute(body->getArguments()));
  return map.getResult(0);
}

Value widenIndex(ImplicitLocOpBuilder &builder, Value integer, Element element) {
  if (integer.getType().isInteger(64))
    return integer;
  return element >= Element::i8 && element <= Element::i64
             ? builder.createOrFold<arith::ExtSIOp>(builder.getI64Type(), integer)
             : builder.createOrFold<arith::ExtUIOp>(builder.getI64Type(), integer);
}

} // namespace kernelc::tile
