// Gathers and scatters between registers and a slice. All whole runs go first, each in one access,
// so that none waits for another. What they leave is rare, and goes element by element.

#include "Places.h"

#include "kernelc/Dialect/Simt/IR/Target.h"

using namespace mlir;

namespace kernelc::tile {

void TileLowering::lowerGather(GatherOp gather) {
  const Layout layout = getLayout(gather).sorted();
  const Value buffer = gather.getBuffer(), pad = gather.getPad();
  const uint32_t vector =
      layout.getVector(getWidestAccess(buffer, gather.getType(), gather.getRunAttr()));
  const Places places(*this, buffer, gather.getIndices(), gather.getType(), layout,
                      gather.getRunAttr(), vector);
  auto loadIf = [&](Value condition, uint32_t index, Value otherwise) {
    return when(condition, otherwise,
                [&] {
                  return Values{loadAt(buffer, places.getIndices(index), otherwise.getType())};
                })
        .front();
  };
  auto getIndex = [&](size_t position) { return layout.getIndex(position * vector); };

  const Value pads = pack(Values(vector, pad));
  Values vectors;
  Value hasRest = places.haveTails();
  for (const size_t position : llvm::seq(layout.getRegisterCount() / vector)) {
    vectors.push_back(loadIf(places.isWhole(getIndex(position)), getIndex(position), pads));
    hasRest = select(places.isRun(getIndex(position)), hasRest, constant(1, 1));
  }
  auto loadSingly = [&](uint32_t index) {
    if (places.areAligned())
      return loadTails(
                 Tail{buffer, places.getIndices(index), places.countInside(index), pad, vector})
          .front();
    return pack(llvm::map_to_vector(llvm::seq(index, index + vector), [&](uint32_t each) {
      return loadIf(places.contains(each), each, pad);
    }));
  };
  if (vector > 1)
    vectors = when(hasRest, vectors, [&] {
      Values mended;
      for (auto [position, whole] : llvm::enumerate(vectors))
        mended.push_back(either(
                             places.isWhole(getIndex(position)), [&] { return Values{whole}; },
                             [&] { return Values{loadSingly(getIndex(position))}; })
                             .front());
      return mended;
    });
  Fragment fragment{layout, {}};
  for (const Value packed : vectors)
    llvm::append_range(fragment.values, unpack(packed));
  define(gather, std::move(fragment));
}

Type getNumberType(TileType type) {
  if (type.getElement() == Element::f16)
    return Float16Type::get(type.getContext());
  return type.getElement() == Element::bf16 ? BFloat16Type::get(type.getContext())
                                            : type.getScalarType();
}

/// Gives what was there, after an addition.
Value TileLowering::scatterElement(ScatterOp scatter, Value element, ValueRange indices) {
  const TileType type = scatter.getValue().getType();
  if (!scatter.getAdds()) {
    simt::AtomicStoreOp::create(
        builder, bitcast(element, builder.getIntegerType(8 * type.getElementBytes())),
        scatter.getBuffer(), indices, constant(0, 64), type.getElementBytes(),
        LLVM::AtomicOrdering::monotonic, simt::Scope::device);
    return element;
  }
  const Type number = getNumberType(type);
  return bitcast(simt::AtomicUpdateOp::create(
                     builder, number.isInteger() ? LLVM::AtomicBinOp::add : LLVM::AtomicBinOp::fadd,
                     bitcast(element, number), scatter.getBuffer(), indices, constant(0, 64),
                     type.getElementBytes(), LLVM::AtomicOrdering::monotonic, simt::Scope::device),
                 element.getType());
}

void TileLowering::scatterRuns(ScatterOp scatter, const Places &places) {
  const Layout layout = getLayout(scatter.getValue()).sorted();
  const Fragment &source = get(scatter.getValue());
  const uint32_t vector = places.getVector();
  const TileType type = scatter.getValue().getType();
  auto scatterPart = [&](Value part, ValueRange indices) {
    const Values elements = unpack(part);
    if (elements.size() > 1 && simt::getStoredBytes(part.getType()) >= 4) {
      const Type element = scatter.getAdds() ? getNumberType(type) : type.getScalarType();
      simt::AtomicRunOp::create(builder, scatter.getAdds(),
                                bitcast(part, cast<VectorType>(part.getType()).clone(element)),
                                scatter.getBuffer(), indices);
      return;
    }
    for (auto [place, element] : llvm::enumerate(elements))
      scatterElement(scatter, element, advance(indices, constant(static_cast<int64_t>(place))));
  };
  SmallVector<std::pair<uint32_t, Value>> vectors;
  Value hasRest = places.haveTails();
  for (uint32_t reg = 0; reg < layout.getRegisterCount(); reg += vector) {
    const uint32_t index = layout.getIndex(reg);
    const Value packed = pack(llvm::map_to_vector(llvm::seq(index, index + vector),
                                                  [&](uint32_t each) { return source.at(each); }));
    vectors.emplace_back(index, packed);
    when(places.isWhole(index), {}, [&] {
      scatterPart(packed, places.getIndices(index));
      return Values();
    });
    hasRest = select(places.isRun(index), hasRest, constant(1, 1));
  }

  auto scatterSingly = [&](uint32_t index, Value packed) {
    if (places.areAligned()) {
      writeTail(packed, places.getIndices(index), places.countInside(index), scatterPart);
      return Values();
    }
    for (auto [each, element] : llvm::zip(llvm::seq(index, index + vector), unpack(packed)))
      when(places.contains(each), {}, [&] {
        scatterElement(scatter, element, places.getIndices(each));
        return Values();
      });
    return Values();
  };
  when(hasRest, {}, [&] {
    for (auto [index, packed] : vectors)
      either(
          places.isWhole(index), [] { return Values(); },
          [&] { return scatterSingly(index, packed); });
    return Values();
  });
}

void TileLowering::lowerScatter(ScatterOp scatter) {
  if (scatter.getBoxes())
    return lowerBoxes(scatter, scatter.getBuffer(), scatter.getBoxesAttr());
  const TileType type = scatter.getValue().getType();
  const Layout layout = getLayout(scatter.getValue());
  const uint32_t vector =
      scatter.getOld()
          ? 1
          : layout.getVector(getWidestAccess(scatter.getBuffer(), type, scatter.getRunAttr()));
  const Places places(*this, scatter.getBuffer(), scatter.getIndices(), type, layout,
                      scatter.getRunAttr(), vector);
  const bool hasVectorSums = simt::getTarget(scatter).has(simt::Capability::wide_atomics) &&
                             !getNumberType(type).isInteger() && type.getElementBytes() <= 4;
  // The order of atomic additions is open, so they need no barrier among themselves.
  constexpr uint32_t ofAdditions = ~0U >> 1;
  TouchOp::create(builder, scatter.getBuffer(), nullptr, /*writes=*/true,
                  scatter.getAdds() && !scatter.getOld() ? ofAdditions : 0);
  runOnce(scatter, layout, [&] {
    Values olds;
    if (vector > 1 && vector * type.getElementBytes() >= 4 &&
        (!scatter.getAdds() || hasVectorSums)) {
      scatterRuns(scatter, places);
      return olds;
    }
    for (auto [reg, element] : llvm::enumerate(getElements(scatter.getValue()))) {
      const uint32_t index = layout.getIndex(reg);
      llvm::append_range(
          olds, when(places.contains(index),
                     Values(scatter->getNumResults(), zero(element.getType())), [&] {
                       return Values(scatter->getNumResults(),
                                     scatterElement(scatter, element, places.getIndices(index)));
                     }));
    }
    return olds;
  });
}

} // namespace kernelc::tile
