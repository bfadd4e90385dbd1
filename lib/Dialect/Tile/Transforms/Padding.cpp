#include "Padding.h"

#include "Steps.h"
#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Support/TaggedDiagnostic.h"

using namespace mlir;

namespace kernelc::tile {

static Value constant(ImplicitLocOpBuilder &builder, int64_t value) {
  return arith::ConstantIntOp::create(builder, value, 32);
}

Operation *createTake(ImplicitLocOpBuilder &builder, Value source, Value positions) {
  const TileType from = getTileType(source), to = getTileType(positions);
  const Value indices = createMap(builder, to, positions, [&](ValueRange elements) {
    Value rest = elements[0], index = constant(builder, 0);
    for (const unsigned axis : llvm::reverse(llvm::seq(from.getRank()))) {
      const Value extent = constant(builder, from.getExtents()[axis]);
      const Value part =
          arith::MulIOp::create(builder, arith::RemUIOp::create(builder, rest, extent),
                                constant(builder, from.getIndex(axis, 1)));
      index = arith::AddIOp::create(builder, index, part);
      rest = arith::DivUIOp::create(builder, rest, extent);
    }
    return index;
  });
  return TakeOp::create(builder, TileType::get(to.getContext(), to.getExtents(), from.getElement()),
                        source, indices);
}

static bool haveSamePadding(TileType a, TileType b) {
  return a.getSize() == b.getSize() && llvm::all_of(llvm::seq(a.getSize()), [&](uint32_t index) {
           return a.contains(index) == b.contains(index);
         });
}

Operation *createReshape(ImplicitLocOpBuilder &builder, Value source, TileType type) {
  const TileType from = getTileType(source);
  if (llvm::product_of(from.getExtents()) != llvm::product_of(type.getExtents())) {
    emitUserError(builder.getLoc(), Tag::Contract)
        << "a tile of " << describeShape(from.getExtents()) << " cannot be reshaped to "
        << describeShape(type.getExtents()) << ", which has another number of elements";
    return nullptr;
  }
  if (!from.isPadded() || haveSamePadding(from, type))
    return ReshapeOp::create(builder, type, source);
  const auto iotas = llvm::map_to_vector(
      llvm::seq(type.getRank()), [&](unsigned axis) { return createIota(builder, type, axis); });
  const Value positions =
      createMap(builder, getTileType(iotas[0]), iotas, [&](ValueRange coordinates) {
        Value position = constant(builder, 0);
        for (auto [coordinate, extent] : llvm::zip(coordinates, type.getExtents()))
          position = arith::AddIOp::create(
              builder, arith::MulIOp::create(builder, position, constant(builder, extent)),
              coordinate);
        return position;
      });
  return createTake(builder, source, positions);
}

Value fillLastStep(ImplicitLocOpBuilder &builder, Value operand, unsigned axis) {
  const TileType type = getTileType(operand);
  const int64_t depth = type.getExtents()[axis], step = simt::stepBytes / type.getElementBytes();
  if (depth == type.getShape()[axis] || depth % step == 0)
    return operand;
  SmallVector<int64_t> extents(type.getExtents());
  extents[axis] = llvm::divideCeilSigned(depth, step) * step;
  const auto longer = TileType::get(type.getContext(), extents, type.getElement());
  const SmallVector<Value> tiles{ReshapeOp::create(builder, longer, operand),
                                 createIota(builder, longer, axis)};
  return createMap(builder, longer, tiles, [&](ValueRange elements) -> Value {
    const Value isInside = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, elements[1],
                                                 constant(builder, depth));
    return arith::SelectOp::create(
        builder, isInside, elements[0],
        arith::ConstantOp::create(builder, builder.getZeroAttr(type.getScalarType())));
  });
}

} // namespace kernelc::tile
