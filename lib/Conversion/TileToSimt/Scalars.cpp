// Small pieces of one thread's code.

#include "Lowering.h"

#include "kernelc/Dialect/Simt/Transforms/Passes.h"
#include "kernelc/Dialect/Tile/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;

namespace kernelc::tile {

Value TileLowering::constant(int64_t value, unsigned width) {
  const IntegerAttr attribute =
      builder.getIntegerAttr(builder.getIntegerType(width), APInt(width, value, true, true));
  Value &known = constants[attribute];
  if (!known) {
    OpBuilder top(prologue);
    known = arith::ConstantOp::create(top, kernel.getLoc(), attribute);
  }
  return known;
}

Value TileLowering::zero(Type type) {
  return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
}

Value TileLowering::compare(arith::CmpIPredicate predicate, Value a, Value b) {
  return builder.createOrFold<arith::CmpIOp>(predicate, a, b);
}

Value TileLowering::select(Value condition, Value ifTrue, Value ifFalse) {
  return builder.createOrFold<arith::SelectOp>(condition, ifTrue, ifFalse);
}

Value TileLowering::resize(Value integer, unsigned width) {
  const unsigned own = integer.getType().getIntOrFloatBitWidth();
  if (own == width)
    return integer;
  return own < width
             ? builder.createOrFold<arith::ExtUIOp>(builder.getIntegerType(width), integer)
             : builder.createOrFold<arith::TruncIOp>(builder.getIntegerType(width), integer);
}

Value TileLowering::bitcast(Value value, Type type) {
  return builder.createOrFold<LLVM::BitcastOp>(type, value);
}

/// Bits that move by the same distance move together: a blocked layout is one mask and one shift.
Value TileLowering::combineAtRunTime(ArrayRef<uint32_t> bases, Value bits) {
  std::map<int, uint32_t> masks;
  for (auto [from, basis] : llvm::enumerate(bases))
    for (const uint32_t to : splitBits(basis))
      masks[static_cast<int>(llvm::Log2_32(to)) - static_cast<int>(from)] |= 1U << from;
  Value result = constant(0);
  for (auto [distance, mask] : masks) {
    const Value part = make<arith::AndIOp>(bits, constant(mask));
    result = make<arith::XOrIOp>(distance >= 0 ? make<arith::ShLIOp>(part, constant(distance))
                                               : make<arith::ShRUIOp>(part, constant(-distance)),
                                 result);
  }
  return result;
}

Value TileLowering::combineForWarp(ArrayRef<uint32_t> bases) {
  if (!firstOfWarp) {
    ImplicitLocOpBuilder top(kernel.getLoc(), prologue);
    firstOfWarp = getFirstOfWarp(top);
  }
  Bases warps(bases);
  std::fill_n(warps.begin(), laneBits, 0);
  return combineAtRunTime(warps, firstOfWarp);
}

Value TileLowering::lacksBits(uint32_t mask) {
  return compare(arith::CmpIPredicate::eq, make<arith::AndIOp>(thread, constant(mask)),
                 constant(0));
}

TileLowering::Values TileLowering::either(Value condition, function_ref<Values()> ifTrue,
                                          function_ref<Values()> ifFalse) {
  if (matchPattern(condition, m_One()))
    return ifTrue();
  if (matchPattern(condition, m_Zero()))
    return ifFalse();
  auto yielding = [&](function_ref<Values()> body) {
    return [this, body](OpBuilder &, Location) {
      const Values results = body();
      scf::YieldOp::create(builder, results);
    };
  };
  return scf::IfOp::create(builder, condition, yielding(ifTrue), yielding(ifFalse)).getResults();
}

TileLowering::Values TileLowering::when(Value condition, ValueRange otherwise,
                                        function_ref<Values()> body) {
  return either(condition, body, [&] { return Values(otherwise); });
}

/// The vector that `unpack` took these scalars from, if there is one.
static Value findPacked(ValueRange scalars) {
  Value packed;
  for (auto [position, scalar] : llvm::enumerate(scalars)) {
    auto extract = scalar.getDefiningOp<LLVM::ExtractElementOp>();
    APInt own;
    if (!extract || (packed && packed != extract.getVector()) ||
        !matchPattern(extract.getPosition(), m_ConstantInt(&own)) || own != position)
      return {};
    packed = extract.getVector();
  }
  return cast<VectorType>(packed.getType()).getNumElements() == static_cast<int64_t>(scalars.size())
             ? packed
             : Value();
}

/// The rounding of an f32 whose bits `scalar` holds, or null.
static arith::TruncFOp findRounding(Value scalar) {
  auto bits = scalar.getDefiningOp<arith::BitcastOp>();
  auto rounding = bits ? bits.getIn().getDefiningOp<arith::TruncFOp>() : nullptr;
  return rounding && rounding.getIn().getType().isF32() ? rounding : nullptr;
}

Value TileLowering::pack(ValueRange scalars) {
  if (scalars.size() == 1)
    return scalars.front();
  if (const Value packed = findPacked(scalars))
    return packed;
  auto type = VectorType::get(static_cast<int64_t>(scalars.size()), scalars.front().getType());

  // One instruction rounds and packs two floats.
  arith::TruncFOp first = findRounding(scalars.front());
  if (first && llvm::all_of(scalars, [&](Value scalar) {
        return findRounding(scalar) && findRounding(scalar).getType() == first.getType();
      })) {
    const Value wide = pack(
        llvm::map_to_vector(scalars, [](Value scalar) { return findRounding(scalar).getIn(); }));
    return bitcast(arith::TruncFOp::create(builder, type.clone(first.getType()), wide), type);
  }
  Value vector = LLVM::PoisonOp::create(builder, type);
  for (auto [position, scalar] : llvm::enumerate(scalars))
    vector = LLVM::InsertElementOp::create(builder, vector, scalar,
                                           constant(static_cast<int64_t>(position)));
  return vector;
}

TileLowering::Values TileLowering::unpack(Value packed) {
  auto type = dyn_cast<VectorType>(packed.getType());
  if (!type)
    return {packed};
  Values scalars;
  for (const int64_t position : llvm::seq(type.getNumElements()))
    scalars.push_back(LLVM::ExtractElementOp::create(builder, packed, constant(position)));
  return scalars;
}

Value TileLowering::shuffle(Value scalar, uint32_t lane, simt::ShuffleMode mode) {
  const unsigned width = scalar.getType().getIntOrFloatBitWidth();
  const Value bits = bitcast(scalar, builder.getIntegerType(width));
  Values words = width > 32 ? unpack(bitcast(bits, VectorType::get(2, builder.getI32Type())))
                            : Values{resize(bits, 32)};
  for (Value &word : words)
    word = simt::ShuffleOp::create(builder, mode, word, constant(lane));
  return bitcast(width > 32 ? pack(words) : resize(words.front(), width), scalar.getType());
}

TileLowering::Values TileLowering::inlineBody(Operation *op, ValueRange arguments) {
  Block &body = op->getRegion(0).front();
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &inner : body.without_terminator())
    builder.clone(inner, mapping);
  return Values(llvm::map_range(body.getTerminator()->getOperands(),
                                [&](Value value) { return mapping.lookupOrDefault(value); }));
}

} // namespace kernelc::tile
