// An f32 has more than twice the digits of a 16-bit float. So if both operands of a sum or a
// product fit in 16 bits, rounding it to f32 and then to 16 bits is like rounding it once.

#include "Steps.h"

#include "kernelc/Dialect/Simt/IR/Target.h"
#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

using namespace mlir;

namespace kernelc::tile {

#define GEN_PASS_DEF_NARROWFLOATSPASS
#include "kernelc/Dialect/Tile/Transforms/Passes.h.inc"

/// How many ops back the search for an integer's range, or through views, goes.
static constexpr int mostSteps = 10;

/// The only op in the body of the map that gives `tile`, or null.
static Operation *getOnlyOp(Value tile) {
  auto map = tile.getDefiningOp<MapOp>();
  if (!map || map.getNumResults() != 1 || !llvm::hasNItems(*map.getBody(), 2))
    return nullptr;
  Operation *op = &map.getBody()->front();
  return map.getBody()->getTerminator()->getOperand(0).getDefiningOp() == op ? op : nullptr;
}

/// The tile of which `scalar` is an element in a map's body, or null.
static Value getTile(Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  auto map = argument ? dyn_cast<MapOp>(argument.getOwner()->getParentOp()) : nullptr;
  return map ? map.getTiles()[argument.getArgNumber()] : Value();
}

static Value getElement(Value tile) {
  auto map = tile.getDefiningOp<MapOp>();
  return map ? map.getBody()->getTerminator()->getOperand(cast<OpResult>(tile).getResultNumber())
             : Value();
}

static ConstantIntRanges findRange(Value integer, int steps = mostSteps) {
  ConstantIntRanges range = ConstantIntRanges::maxRange(integer.getType().getIntOrFloatBitWidth());
  if (steps == 0)
    return range;
  if (const Value tile = getTile(integer)) {
    const Value element = getElement(getViewSource(tile));
    return element ? findRange(element, steps - 1) : range;
  }
  auto op = integer.getDefiningOp<InferIntRangeInterface>();
  if (op && llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IntegerType>))
    op.inferResultRanges(
        llvm::map_to_vector(op->getOperands(),
                            [&](Value operand) { return findRange(operand, steps - 1); }),
        [&](Value result, const ConstantIntRanges &found) {
          range = result == integer ? found : range;
        });
  return range;
}

namespace {

/// Floats from `least` to `most`, which are as far apart as the elements of `integers`.
struct WholeNumbers {
  Value integers;
  /// The integer that gives `least`.
  int64_t first;
  int64_t least, most;
};

/// Builds the 16-bit forms of f32 tiles. What goes unused is cleaned up.
class Narrower {
public:
  Narrower(MapOp rounding, FloatType half)
      : builder(rounding.getLoc(), rounding), half(half),
        element(getTileType(rounding.getResult(0)).getElement()) {}

  /// Null unless that saves work.
  Value round(Value tile, int steps = mostSteps);

private:
  /// Null unless each element fits.
  Value narrow(Value tile, int steps);
  Value narrow(Value tile, const WholeNumbers &numbers);
  Value copyView(Operation *view, Value source);
  TileType getType(Value like) const {
    return TileType::get(half.getContext(), getTileType(like).getExtents(), element);
  }
  Value widen(Value bits) {
    const Value narrow = arith::BitcastOp::create(builder, half, bits);
    return arith::ExtFOp::create(builder, builder.getF32Type(), narrow, nullptr);
  }
  Value toBits(Value wide) {
    return arith::BitcastOp::create(builder, builder.getI16Type(),
                                    arith::TruncFOp::create(builder, half, wide));
  }

  ImplicitLocOpBuilder builder;
  FloatType half;
  Element element;
};

} // namespace

static std::optional<WholeNumbers> findWholeNumbers(Value tile, int steps = mostSteps) {
  constexpr int64_t limit = 4096;
  Operation *op = getOnlyOp(tile);
  const Value source = op && op->getNumOperands() > 0 ? getTile(op->getOperand(0)) : Value();
  if (!source || steps == 0 || getTileType(source).getExtents() != getTileType(tile).getExtents())
    return std::nullopt;
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op)) {
    const ConstantIntRanges range = findRange(op->getOperand(0));
    if (isa<arith::UIToFPOp>(op)) {
      if (range.umax().uge(limit))
        return std::nullopt;
      const auto least = static_cast<int64_t>(range.umin().getZExtValue());
      return WholeNumbers{source, least, least, static_cast<int64_t>(range.umax().getZExtValue())};
    }
    if (range.smin().sle(-limit) || range.smax().sge(limit))
      return std::nullopt;
    const int64_t least = range.smin().getSExtValue();
    return WholeNumbers{source, least, least, range.smax().getSExtValue()};
  }
  APFloat shift(0.0F);
  if (!isa<arith::AddFOp, arith::SubFOp>(op) ||
      !matchPattern(op->getOperand(1), m_ConstantFloat(&shift)) || !shift.isInteger() ||
      std::abs(shift.convertToFloat()) >= limit)
    return std::nullopt;
  std::optional<WholeNumbers> numbers = findWholeNumbers(source, steps - 1);
  if (numbers) {
    const int64_t by =
        static_cast<int64_t>(shift.convertToFloat()) * (isa<arith::AddFOp>(op) ? 1 : -1);
    numbers->least += by;
    numbers->most += by;
  }
  return numbers;
}

Value Narrower::copyView(Operation *view, Value source) {
  if (!source)
    return {};
  Operation *copy = builder.clone(*view);
  copy->setOperand(0, source);
  copy->getResult(0).setType(getType(view->getResult(0)));
  return copy->getResult(0);
}

/// From `base` to twice that, a 16-bit float's bits count in ones. So an addition to the bits does
/// what a conversion would.
Value Narrower::narrow(Value tile, const WholeNumbers &numbers) {
  const int64_t base = int64_t{1} << (half.getFPMantissaWidth() - 1);
  if (std::max(-numbers.least, numbers.most) > 2 * base)
    return {};
  if (numbers.most - numbers.least >= base || numbers.least < -base)
    return createMap(builder, getType(tile), tile,
                     [&](ValueRange wide) { return toBits(wide[0]); });
  const int64_t baseBits = APFloat(half.getFloatSemantics(), base).bitcastToAPInt().getSExtValue();
  const Value shifted = createMap(builder, getType(tile), numbers.integers, [&](ValueRange own) {
    const Value wide = widenIndex(builder, own[0], getTileType(numbers.integers).getElement());
    return arith::TruncIOp::create(
        builder, builder.getI16Type(),
        arith::AddIOp::create(builder, wide,
                              arith::ConstantIntOp::create(builder, baseBits - numbers.first, 64)));
  });
  return createMap(builder, getType(tile), shifted, [&](ValueRange bits) {
    const Value excess = arith::ConstantOp::create(
        builder, builder.getF32FloatAttr(static_cast<float>(base - numbers.least)));
    return toBits(arith::SubFOp::create(builder, widen(bits[0]), excess));
  });
}

Value Narrower::narrow(Value tile, int steps) {
  if (Operation *view = tile.getDefiningOp(); isView(view) && steps > 0)
    return copyView(view, narrow(view->getOperand(0), steps - 1));
  if (const std::optional<WholeNumbers> numbers = findWholeNumbers(tile))
    return narrow(tile, *numbers);
  const Value wide = getElement(tile);
  const auto bits = dyn_cast_if_present<Value>(wide ? findHalf(wide, half) : OpFoldResult());
  const Value source = bits ? getTile(bits) : Value();
  return source && getTileType(source) == getType(tile) ? source : Value();
}

Value Narrower::round(Value tile, int steps) {
  if (!tile.hasOneUse())
    return {};
  if (Operation *view = tile.getDefiningOp(); isView(view) && steps > 0)
    return copyView(view, round(view->getOperand(0), steps - 1));
  if (const std::optional<WholeNumbers> numbers = findWholeNumbers(tile)) {
    // A wide range gains only from the arithmetic that follows.
    const bool isShort = numbers->most - numbers->least < 1 << (half.getFPMantissaWidth() - 1);
    return isShort ? narrow(tile, *numbers) : Value();
  }
  Operation *arithmetic = getOnlyOp(tile);
  if (!isa_and_nonnull<arith::AddFOp, arith::SubFOp, arith::MulFOp>(arithmetic) ||
      !llvm::all_of(arithmetic->getOperands(),
                    [&](Value operand) { return getTile(operand) || findHalf(operand, half); }))
    return {};
  auto map = tile.getDefiningOp<MapOp>();
  const auto operands =
      llvm::map_to_vector(map.getTiles(), [&](Value wide) { return narrow(wide, steps); });
  if (llvm::is_contained(operands, Value()))
    return {};
  return createMap(builder, getType(tile), operands, [&](ValueRange elements) {
    IRMapping mapping;
    for (auto [wide, bits] : llvm::zip(map.getBody()->getArguments(), elements))
      mapping.map(wide, widen(bits));
    return toBits(builder.clone(*arithmetic, mapping)->getResult(0));
  });
}

static void narrowFloats(simt::KernelOp kernel) {
  bool hasChanged = false;
  kernel.walk([&](MapOp map) {
    auto bits = map.getNumResults() == 1 && llvm::hasNItems(*map.getBody(), 3)
                    ? getElement(map.getResult(0)).getDefiningOp<arith::BitcastOp>()
                    : nullptr;
    auto rounding = bits ? bits.getIn().getDefiningOp<arith::TruncFOp>() : nullptr;
    const Value wide = rounding ? getTile(rounding.getIn()) : Value();
    if (!wide || rounding->getBlock() != map.getBody() || !bits.getType().isInteger(16) ||
        !rounding.getIn().getType().isF32() || getTileType(wide).getExtents() != map.getShape())
      return;
    Operation *before = map->getPrevNode();
    if (const Value narrow = Narrower(map, cast<FloatType>(rounding.getType())).round(wide))
      map.getResult(0).replaceAllUsesWith(narrow);
    hasChanged |= map->getPrevNode() != before;
  });
  if (hasChanged)
    simt::cleanUp(kernel);
}

namespace {

struct NarrowFloatsPass : impl::NarrowFloatsPassBase<NarrowFloatsPass> {
  void runOnOperation() override {
    if (simt::getTarget(getOperation()).has(simt::Capability::tensor_cores))
      llvm::for_each(getTileKernels(getOperation()), narrowFloats);
  }
};

} // namespace
} // namespace kernelc::tile
