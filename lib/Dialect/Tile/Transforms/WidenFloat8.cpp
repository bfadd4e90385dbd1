#include "kernelc/Dialect/Tile/Transforms/Passes.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_WIDENFLOAT8PASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

/// The bits of the f16 that equals an 8-bit float.
static Value widenBits(ImplicitLocOpBuilder &builder, Value byte, Element format) {
  auto half = [&](int64_t bits) -> Value {
    return arith::ConstantIntOp::create(builder, static_cast<int16_t>(bits), 16);
  };
  if (format == Element::f8e5m2)
    return arith::ShLIOp::create(
        builder, arith::ExtUIOp::create(builder, builder.getI16Type(), byte), half(8));
  // With its exponent in an f16's lowest four bits, the number is 256 times too small.
  const Value shifted = arith::AndIOp::create(
      builder,
      arith::ShLIOp::create(builder, arith::ExtSIOp::create(builder, builder.getI16Type(), byte),
                            half(7)),
      half(0xbf80));
  const Value scaled = arith::MulFOp::create(
      builder, arith::BitcastOp::create(builder, builder.getF16Type(), shifted),
      arith::ConstantOp::create(builder, builder.getF16FloatAttr(256)));
  const Value isNaN =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                            arith::AndIOp::create(builder, shifted, half(0x3f80)), half(0x3f80));
  return arith::SelectOp::create(builder, isNaN, half(0x7e00),
                                 arith::BitcastOp::create(builder, builder.getI16Type(), scaled));
}

/// Stands next to the tile, so that one from outside a loop is converted once.
static Value widen(Value tile, Location loc) {
  const TileType type = getTileType(tile);
  ImplicitLocOpBuilder builder(loc, type.getContext());
  builder.setInsertionPointAfterValue(tile);
  const TileType wide = TileType::get(type.getContext(), type.getShape(), Element::f16);
  if (Operation *view = tile.getDefiningOp(); isView(view)) {
    Operation *copy = builder.clone(*view);
    copy->setOperand(0, widen(view->getOperand(0), loc));
    copy->getResult(0).setType(wide);
    return copy->getResult(0);
  }
  auto map = MapOp::create(builder, TypeRange(wide), tile,
                           builder.getDenseI64ArrayAttr(type.getShape()));
  Block *body = builder.createBlock(&map.getRegion(), {}, type.getScalarType(), loc);
  YieldOp::create(builder, widenBits(builder, body->getArgument(0), type.getElement()));
  return map.getResult(0);
}

namespace {

struct WidenFloat8Pass : impl::WidenFloat8PassBase<WidenFloat8Pass> {
  void runOnOperation() override {
    getOperation().walk([](MmaOp mma) {
      if (mma.getWarpgroups() || !isFloat8(mma.getA().getType()))
        return;
      for (OpOperand &operand : mma->getOpOperands().take_front(2))
        operand.set(widen(operand.get(), mma.getLoc()));
    });
  }
};

} // namespace
} // namespace kernelc::tile
