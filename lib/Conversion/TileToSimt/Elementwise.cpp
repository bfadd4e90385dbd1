// The ops that need nothing of other threads.

#include "Lowering.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Dialect/Simt/IR/Target.h"

#include <map>

using namespace mlir;

namespace kernelc::tile {

Fragment Fragment::build(const Layout &layout, function_ref<Value(uint32_t)> element) {
  Fragment fragment{layout, {}};
  for (const uint32_t reg : llvm::seq(layout.getRegisterCount()))
    fragment.values.push_back(element(layout.getIndex(reg)));
  return fragment;
}

TileLowering::Values TileLowering::getElements(Value tile) const {
  const Fragment &source = get(tile);
  return Fragment::build(getLayout(tile), [&](uint32_t index) { return source.at(index); }).values;
}

void TileLowering::define(Value tile, Fragment fragment) {
  if (const TileType type = getTileType(tile); type.isPadded())
    for (auto [reg, value] : llvm::enumerate(fragment.values))
      if (!type.contains(fragment.layout.getIndex(reg)))
        value = zero(value.getType());
  fragments[tile] = std::move(fragment);
}

Value TileLowering::isInside(TileType type, const Layout &layout, uint32_t index) {
  Value inside = constant(type.contains(index) ? 1 : 0, 1);
  for (auto [axis, extent] : llvm::enumerate(type.getExtents())) {
    auto coordinate = [&](uint32_t each) { return type.getCoordinate(each, axis); };
    if (coordinate(index | getUnion(layout.threads)) >= extent)
      inside = make<arith::AndIOp>(
          compare(arith::CmpIPredicate::slt,
                  combineAtRunTime(layout.transform(coordinate).threads, thread),
                  constant(extent - coordinate(index))),
          inside);
  }
  return inside;
}

bool TileLowering::mustSkipPadding(Operation *op) {
  return !llvm::all_of(op->getRegion(0).front().without_terminator(),
                       [](Operation &inner) { return canSpeculate(&inner); });
}

void TileLowering::lowerView(Operation *view) {
  const Value source = view->getOperand(0), result = view->getResult(0);
  if (isShared(source))
    starts[result] = Value(starts.lookup(source));
  else
    define(result, {getLayout(source).transform(
                        [&](uint32_t index) { return getResultIndex(view, index); }),
                    getElements(source)});
}

void TileLowering::lowerIota(IotaOp iota) {
  const Layout layout = getLayout(iota);
  auto coordinate = [&](uint32_t index) {
    return iota.getType().getCoordinate(index, iota.getAxis());
  };
  const Value first = combineAtRunTime(layout.transform(coordinate).threads, thread);
  DenseMap<uint32_t, Value> known;
  define(iota, Fragment::build(layout, [&](uint32_t index) {
           Value &value = known[coordinate(index)];
           return value = value ? value : make<arith::AddIOp>(first, constant(coordinate(index)));
         }));
}

/// A float has over twice the digits, so rounding to one and then to 16 bits is like rounding once.
bool TileLowering::lowerInPairs(MapOp map) {
  const Layout layout = getWorkingLayout(map);
  if (map.getNumResults() != 1 || layout.registers.empty() || !isMemoryEffectFree(map) ||
      !simt::getTarget(map).has(simt::Capability::tensor_cores))
    return false;
  auto bits = map.getBody()->getTerminator()->getOperand(0).getDefiningOp<arith::BitcastOp>();
  auto rounding = bits ? bits.getIn().getDefiningOp<arith::TruncFOp>() : nullptr;
  Operation *arithmetic = rounding ? rounding.getIn().getDefiningOp() : nullptr;
  if (!isa_and_nonnull<arith::AddFOp, arith::SubFOp, arith::MulFOp>(arithmetic) ||
      !bits.getType().isInteger(16))
    return false;
  const auto half = cast<FloatType>(rounding.getType());
  SmallVector<OpFoldResult, 2> operands;
  for (const Value operand : arithmetic->getOperands()) {
    const OpFoldResult found = operands.emplace_back(findHalf(operand, half));
    if (const auto value = dyn_cast_if_present<Value>(found);
        !found || (value && value.getDefiningOp() && map->isAncestor(value.getDefiningOp())))
      return false;
  }

  simt::PairKind kind = simt::PairKind::mul;
  if (!isa<arith::MulFOp>(arithmetic))
    kind = isa<arith::AddFOp>(arithmetic) ? simt::PairKind::add : simt::PairKind::sub;
  auto getElement = [&](OpFoldResult operand, uint32_t reg) {
    auto value = dyn_cast<Value>(operand);
    if (!value)
      return constant(cast<IntegerAttr>(cast<Attribute>(operand)).getInt(), 16);
    if (value.getParentBlock() != map.getBody())
      return value;
    const Value tile = map.getTiles()[cast<BlockArgument>(value).getArgNumber()];
    return get(tile).at(getBroadcastIndex(layout.getIndex(reg), getDomain(map), getTileType(tile)));
  };
  Fragment result{layout, {}};
  for (uint32_t reg = 0; reg < layout.getRegisterCount(); reg += 2) {
    const auto words = llvm::map_to_vector<2>(operands, [&](OpFoldResult operand) {
      return bitcast(pack({getElement(operand, reg), getElement(operand, reg + 1)}),
                     builder.getI32Type());
    });
    const Value word = simt::PairOp::create(builder, kind, half, words[0], words[1]);
    llvm::append_range(result.values,
                       unpack(bitcast(word, VectorType::get(2, builder.getI16Type()))));
  }
  define(map.getResult(0), std::move(result));
  return true;
}

/// An online softmax scales its accumulator by factors that are soon all 1, so a thread that has no
/// other skips the multiplications. That is legal because `x * 1` is `x`.
bool TileLowering::lowerRescaling(MapOp map) {
  constexpr size_t leastElementsPerFactor = 16;
  Block &body = *map.getBody();
  auto product = dyn_cast<arith::MulFOp>(body.front());
  if (!product || !product.getType().isF32() || map.getTiles().size() != 2 ||
      !llvm::hasSingleElement(body.without_terminator()) || !map->hasOneUse() ||
      !llvm::equal(body.getTerminator()->getOperands(), product->getResults()) ||
      !(llvm::equal(product->getOperands(), body.getArguments()) ||
        llvm::equal(product->getOperands(), llvm::reverse(body.getArguments()))))
    return false;
  auto mma = dyn_cast<MmaOp>(*map->user_begin());
  if (!mma || mma.getSum() != map.getResult(0))
    return false;

  const Layout layout = getWorkingLayout(map);
  auto broadcast = [&](Value tile) {
    return Fragment::build(layout, [&](uint32_t index) {
      return get(tile).at(getBroadcastIndex(index, getDomain(map), getTileType(tile)));
    });
  };
  const bool sumIsFirst =
      getTileType(map.getTiles()[0]).getExtents() == getDomain(map).getExtents();
  Fragment sum = broadcast(map.getTiles()[sumIsFirst ? 0 : 1]);
  const Fragment factors = broadcast(map.getTiles()[sumIsFirst ? 1 : 0]);
  const SmallVector<uint32_t> used = layout.getUsedRegisters(getTileType(map.getResult(0)));
  SetVector<Value> distinct;
  for (const uint32_t reg : used)
    distinct.insert(factors.values[reg]);
  if (distinct.size() * leastElementsPerFactor > used.size())
    return false;

  const Value one = arith::ConstantOp::create(builder, builder.getF32FloatAttr(1));
  Value changes = constant(0, 1);
  for (const Value factor : distinct)
    changes = make<arith::OrIOp>(
        arith::CmpFOp::create(builder, arith::CmpFPredicate::UNE, factor, one), changes);
  const Values before(llvm::map_range(used, [&](uint32_t reg) { return sum.values[reg]; }));
  const Values after = when(changes, before, [&] {
    return Values(llvm::map_range(used, [&](uint32_t reg) {
      return make<arith::MulFOp>(sum.values[reg], factors.values[reg]);
    }));
  });
  for (auto [reg, value] : llvm::zip(used, after))
    sum.values[reg] = value;
  define(map.getResult(0), std::move(sum));
  return true;
}

static Fragment pickResult(const Layout &layout, ArrayRef<Value> all, OpResult result) {
  return Fragment::build(layout, [&](uint32_t index) {
    return all[layout.getRegister(index) * result.getOwner()->getNumResults() +
               result.getResultNumber()];
  });
}

void TileLowering::runOnce(Operation *op, const Layout &layout, function_ref<Values()> body) {
  const uint32_t idle = layout.getCopyMask();
  Values nothing;
  for (uint32_t reg = 0; idle != 0 && reg < layout.getRegisterCount(); ++reg)
    for (const Value result : op->getResults())
      nothing.push_back(zero(getTileType(result).getScalarType()));
  const Values all = when(lacksBits(idle), nothing, body);
  for (const OpResult result : op->getResults()) {
    const Fragment fragment = pickResult(layout, all, result);
    define(result, idle != 0 && !result.use_empty() ? exchange(fragment, layout) : fragment);
  }
}

void TileLowering::lowerMap(MapOp map) {
  if (lowerInPairs(map) || lowerRescaling(map))
    return;
  const Layout layout = getWorkingLayout(map);
  const TileType domain = getDomain(map);
  const SmallVector<Value> written = map.getWrittenSlices();
  const bool skipsPadding = domain.isPadded() && mustSkipPadding(map);
  auto runAll = [&] {
    Values all;
    // Without writes, equal arguments give equal results; a fill computes just one.
    std::map<SmallVector<const void *>, Values> known;
    for (const uint32_t reg : llvm::seq(layout.getRegisterCount())) {
      Values arguments;
      for (const Value tile : map.getTiles())
        arguments.push_back(
            get(tile).at(getBroadcastIndex(layout.getIndex(reg), domain, getTileType(tile))));
      auto [entry, isNew] = known.try_emplace(SmallVector<const void *>(
          llvm::map_range(arguments, [](Value value) { return value.getAsOpaquePointer(); })));
      if (skipsPadding)
        entry->second =
            when(isInside(domain, layout, layout.getIndex(reg)),
                 Values(llvm::map_range(
                     map.getResults(),
                     [&](Value result) { return zero(getTileType(result).getScalarType()); })),
                 [&] { return inlineBody(map, arguments); });
      else if (isNew || !written.empty())
        entry->second = inlineBody(map, arguments);
      llvm::append_range(all, entry->second);
    }
    return all;
  };
  for (const Value slice : written)
    TouchOp::create(builder, slice, nullptr, /*writes=*/true);
  if (!written.empty())
    return runOnce(map, layout, runAll);
  const Values all = runAll();
  for (const OpResult result : map.getResults())
    define(result, pickResult(layout, all, result));
}

} // namespace kernelc::tile
