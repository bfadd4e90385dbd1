// Stores straight from registers to a slice.

#include "Window.h"

using namespace mlir;

namespace kernelc::tile {

void TileLowering::lowerStore(StoreOp store) {
  if (store.getBoxes())
    return lowerBoxes(store, store.getBuffer(), store.getBoxesAttr());
  if (store.getRolled())
    return storeInLoop(store);
  const Layout layout = getLayout(store.getValue()).sorted();
  touch(store.getBuffer(), /*writes=*/true, store.getValue().getType(), layout);
  storeFragment(store, get(store.getValue()), layout);
}

void TileLowering::storeFragment(StoreOp store, const Fragment &source, const Layout &layout,
                                 Value shift) {
  const TileType type = store.getValue().getType();
  const Values values =
      Fragment::build(layout, [&](uint32_t index) { return source.at(index); }).values;
  when(lacksBits(layout.getCopyMask()), {}, [&] {
    const Window window(*this, store.getBuffer(), store.getIndices(), store.getRows(),
                        /*byElement=*/false, type, layout, getWidestAccess(store.getBuffer(), type),
                        shift);
    const uint32_t vector = window.getVector();
    Values vectors;
    for (uint32_t reg = 0; reg < values.size(); reg += vector)
      vectors.push_back(pack(ArrayRef(values).slice(reg, vector)));
    auto storeAt = [&](Value part, ValueRange indices) {
      simt::StoreOp::create(builder, part, store.getBuffer(), indices, constant(0, 64),
                            simt::getStoredBytes(part.getType()));
      return Values();
    };

    auto storeAll = [&](ValueRange parts, const Window &guards) {
      const uint32_t width = values.size() / parts.size();
      for (auto [position, part] : llvm::enumerate(parts)) {
        const uint32_t index = layout.getIndex(position * width);
        when(guards.contains(index, width), {},
             [&] { return storeAt(part, window.getIndices(index)); });
      }
      return Values();
    };
    auto storeUnguarded = [&] {
      for (auto [reg, value] : llvm::enumerate(values))
        storeAt(value, window.getIndices(layout.getIndex(reg)));
      return Values();
    };
    if (vector == 1 && hasManyGuards(kernel, layout))
      return either(window.containsAll(), storeUnguarded,
                    [&] { return storeAll(values, window.withOwnGuards()); });
    auto storeTails = [&] {
      const uint32_t row = getRowRegisters(layout, type);
      for (uint32_t first = 0; first < values.size(); first += row) {
        Value tail = vectors[first / vector];
        for (uint32_t reg = first + vector; reg < first + row; reg += vector)
          tail = select(window.isTail(layout.getIndex(reg)), vectors[reg / vector], tail);
        const auto [start, count] = window.getTailOfRow(layout.getIndex(first));
        writeTail(tail, start, count, storeAt);
      }
      return Values();
    };
    return either(
        window.areVectorsAligned(),
        [&] {
          storeAll(vectors, window);
          return vector == 1 ? Values() : when(window.holdsTails(), {}, storeTails);
        },
        [&] {
          Values scalars;
          for (const Value packed : vectors)
            llvm::append_range(scalars, unpack(packed));
          return storeAll(scalars, window);
        });
  });
}

} // namespace kernelc::tile
