// Matrix products: on the tensor cores, or as fused multiply-adds.

#include "Lowering.h"

using namespace mlir;

namespace kernelc::tile {

void TileLowering::lowerProduct(MmaOp mma) {
  touchStaged(mma.getA());
  touchStaged(mma.getB());
  const Fragment sum{getLayout(mma), getElements(mma.getSum())};
  if (mma.getWarpgroups())
    return define(mma, lowerOnWarpgroups(mma, sum));
  if (!usesTensorCores(mma))
    return define(mma, lowerAsScalars(mma, sum));
  define(mma, mma.getType().getElement() == Element::f64 ? lowerWithDoubleSum(mma, sum)
                                                         : lowerOnTensorCores(mma, sum));
}

Value TileLowering::widenFloat8(Value word, Element format) {
  auto mask = [&](Value value, int64_t half) {
    return make<arith::AndIOp>(value, constant(half * 0x10001));
  };
  if (format == Element::f8e5m2)
    return mask(word, 0xff00);
  // With its exponent in an f16's lowest four bits, the number is 256 times too small. Only a NaN
  // carries into the fifth.
  const Value magnitude = mask(make<arith::ShRUIOp>(word, constant(1)), 0x3f80);
  const Value carry = mask(make<arith::AddIOp>(magnitude, constant(0x800080)), 0x4000);
  const Value small = make<arith::OrIOp>(make<arith::OrIOp>(mask(word, 0x8000), magnitude), carry);
  const auto pair = VectorType::get(2, builder.getF16Type());
  const Value scale = arith::ConstantOp::create(
      builder, DenseElementsAttr::get(pair, builder.getF16FloatAttr(256)));
  return bitcast(make<arith::MulFOp>(bitcast(small, pair), scale), builder.getI32Type());
}

Value TileLowering::packWord(const Factor &factor, const Fragment &from, uint32_t first) {
  Values elements;
  for (const uint32_t each : llvm::seq(factor.getPerWord()))
    elements.push_back(from.at(first | factor.getInnerIndex(each)));
  return bitcast(pack(elements), builder.getI32Type());
}

Fragment TileLowering::getStep(const Factor &factor, const Layout &sum, uint32_t k) {
  if (!isShared(factor.tile))
    return get(factor.tile);
  const SharedTile place = getShared(factor.tile);
  const Layout layout = factor.getStepLayout(sum);
  const std::optional<Fragment> matrices = readMatrices(place, layout, factor.getInnerIndex(k));
  return matrices ? *matrices : read(place, layout, factor.getInnerIndex(k));
}

/// For each instruction that a thread has a part in, its four elements: two neighbours, and the two
/// that lie eight rows lower.
static SmallVector<std::array<uint32_t, 4>> getQuads(TileType result, const Layout &layout) {
  const uint32_t nextColumn = result.getIndex(result.getRank() - 1, 1);
  const uint32_t lowerRows = result.getIndex(result.getRank() - 2, 8);
  SmallVector<std::array<uint32_t, 4>> quads;
  for (const uint32_t reg : llvm::seq(layout.getRegisterCount()))
    if (const uint32_t top = layout.getIndex(reg);
        (top & (nextColumn | lowerRows)) == 0 && result.contains(top))
      quads.push_back({top, top | nextColumn, top | lowerRows, top | lowerRows | nextColumn});
  return quads;
}

Fragment TileLowering::lowerWithDoubleSum(MmaOp mma, Fragment sum) {
  const std::array<Factor, 2> factors{Factor(mma, true), Factor(mma, false)};
  const Type number = builder.getF64Type();
  const uint32_t step = factors[0].getStep();
  // An instruction takes two of a lane's elements along the inner axis, and any two will do.
  const uint32_t partner = factors[0].type.getElement() == Element::f64 ? 1 : step / 2;
  for (uint32_t k = 0; k < factors[0].getDepth(); k += step) {
    std::array<Fragment, 2> parts{getStep(factors[0], sum.layout, k),
                                  getStep(factors[1], sum.layout, k)};
    for (auto [factor, part] : llvm::zip(factors, parts))
      for (Value &value : part.values)
        value = widen(value, factor.type.getElement(), number);
    for (uint32_t first = k; first < k + step / 4; first += 2)
      for (const std::array<uint32_t, 4> &quad : getQuads(mma.getType(), sum.layout)) {
        auto pick = [&](unsigned side, uint32_t index, uint32_t inner) {
          return parts[side].at(factors[side].project(index) | factors[side].getInnerIndex(inner));
        };
        const uint32_t second = first + partner;
        Values fragments{pick(0, quad[0], first),  pick(0, quad[2], first),
                         pick(0, quad[0], second), pick(0, quad[2], second),
                         pick(1, quad[0], first),  pick(1, quad[0], second)};
        for (const uint32_t index : quad)
          fragments.push_back(sum.at(index));
        auto product = simt::DoubleMmaOp::create(builder, SmallVector<Type>(4, number), fragments);
        for (auto [index, value] : llvm::zip(quad, product.getResults()))
          sum.values[sum.layout.getRegister(index)] = value;
      }
  }
  return sum;
}

Fragment TileLowering::lowerOnTensorCores(MmaOp mma, Fragment sum) {
  const std::array<Factor, 2> factors{Factor(mma, true), Factor(mma, false)};
  const uint32_t step = factors[0].getStep();
  const SmallVector<Type> types(4, mma.getType().getScalarType());
  for (uint32_t k = 0; k < factors[0].getDepth(); k += step) {
    const std::array<Fragment, 2> parts{getStep(factors[0], sum.layout, k),
                                        getStep(factors[1], sum.layout, k)};
    std::array<DenseMap<uint32_t, Value>, 2> words;
    auto getWord = [&](unsigned side, uint32_t index, uint32_t from) {
      const uint32_t first = factors[side].project(index) | factors[side].getInnerIndex(k + from);
      Value &word = words[side][first];
      if (!word)
        word = packWord(factors[side], parts[side], first);
      return word;
    };
    DenseMap<std::pair<Value, unsigned>, Values> widened;
    auto getHalves = [&](unsigned side, uint32_t index, uint32_t from) {
      const Value word = getWord(side, index, from);
      Values &halves = widened[{word, side}];
      if (halves.empty())
        for (const Value bytes : {word, make<arith::ShLIOp>(word, constant(8))})
          halves.push_back(widenFloat8(bytes, factors[side].type.getElement()));
      return halves;
    };

    for (const std::array<uint32_t, 4> &indices : getQuads(mma.getType(), sum.layout)) {
      const uint32_t top = indices[0], bottom = indices[2];
      auto add = [&](simt::MatrixFormat leftFormat, const Values &left,
                     simt::MatrixFormat rightFormat, const Values &right) {
        auto product = simt::MmaOp::create(
            builder, types, leftFormat, left, rightFormat, right,
            Values(llvm::map_range(indices, [&](uint32_t index) { return sum.at(index); })));
        for (auto [index, value] : llvm::zip(indices, product.getResults()))
          sum.values[sum.layout.getRegister(index)] = value;
      };
      if (!isFloat8(factors[0].type)) {
        add(factors[0].getFormat(),
            {getWord(0, top, 0), getWord(0, bottom, 0), getWord(0, top, step / 2),
             getWord(0, bottom, step / 2)},
            factors[1].getFormat(), {getWord(1, top, 0), getWord(1, top, step / 2)});
        continue;
      }
      // As f16, a word's four take two words. Any order will do, if both sides have the same.
      for (const uint32_t from : {0U, step / 2}) {
        const Values upper = getHalves(0, top, from), lower = getHalves(0, bottom, from);
        add(simt::MatrixFormat::f16, {upper[0], lower[0], upper[1], lower[1]},
            simt::MatrixFormat::f16, getHalves(1, top, from));
      }
    }
  }
  return sum;
}

Value TileLowering::widen(Value scalar, Element from, Type to) {
  if (scalar.getType() == to)
    return scalar;
  if (from == Element::f32)
    return arith::ExtFOp::create(builder, to, scalar);
  if (from == Element::i8)
    return arith::ExtSIOp::create(builder, to, scalar);
  if (from == Element::u8)
    return arith::ExtUIOp::create(builder, to, scalar);
  if (from == Element::f8e4m3 || from == Element::f8e5m2) {
    scalar = resize(widenFloat8(make<arith::ShLIOp>(resize(scalar, 32), constant(8)), from), 16);
    from = Element::f16;
  }
  return arith::ExtFOp::create(
      builder, to,
      bitcast(scalar, from == Element::f16 ? builder.getF16Type() : builder.getBF16Type()));
}

Fragment TileLowering::lowerAsScalars(MmaOp mma, const Fragment &sum) {
  const std::array<Factor, 2> factors{Factor(mma, true), Factor(mma, false)};
  const std::array<SharedTile, 2> shared{getShared(mma.getA()), getShared(mma.getB())};
  const Type scalar = mma.getType().getScalarType();
  const uint32_t step = std::min(factors[0].getDepth(), 4U);

  auto addStep = [&](OpBuilder &, Location, Value k, ValueRange carried) {
    std::array<Fragment, 2> parts;
    for (auto [factor, whole, part] : llvm::zip(factors, shared, parts)) {
      const Bases offsets(
          llvm::map_range(splitBits(factor.type.getShape()[factor.inner] - 1), [&](uint32_t bit) {
            return bit < step ? 0 : whole.layout.getOffset(factor.getInnerIndex(bit));
          }));
      SharedTile place = whole;
      place.selector = combineAtRunTime(offsets, k);
      place.selectorMask = getUnion(offsets);
      Layout layout = factor.project(sum.layout);
      llvm::append_range(layout.registers, splitBits(factor.getInnerIndex(step - 1)));
      part = read(place, layout);
      for (Value &value : part.values)
        value = widen(value, factor.type.getElement(), scalar);
    }
    Values totals(carried);
    for (const uint32_t each : llvm::seq(step)) {
      for (auto [reg, total] : llvm::enumerate(totals)) {
        const uint32_t index = sum.layout.getIndex(reg);
        const Value a = parts[0].at(factors[0].project(index) | factors[0].getInnerIndex(each));
        const Value b = parts[1].at(factors[1].project(index) | factors[1].getInnerIndex(each));
        total = isa<FloatType>(scalar) ? LLVM::FMulAddOp::create(builder, a, b, total)
                                       : make<arith::AddIOp>(make<arith::MulIOp>(a, b), total);
      }
    }
    scf::YieldOp::create(builder, totals);
  };
  return {sum.layout, scf::ForOp::create(builder, constant(0), constant(factors[0].getDepth()),
                                         constant(step), sum.values, addStep)
                          .getResults()};
}

} // namespace kernelc::tile
