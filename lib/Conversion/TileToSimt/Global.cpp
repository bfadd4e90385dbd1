// Loads and stores straight between registers and a slice.

#include "Window.h"

using namespace mlir;

namespace kernelc::tile {

void TileLowering::touch(Value slice, bool writes, TileType type, const Layout &layout) {
  const TileType plain = type.withLayout(nullptr);
  auto *known = llvm::find_if(patterns, [&](const auto &each) {
    return std::get<TileType>(each) == plain && std::get<Layout>(each) == layout.sorted();
  });
  if (known == patterns.end())
    known = &patterns.emplace_back(plain, layout.sorted(), ++lastPattern);
  // Copies of an element are read by threads that did not write it.
  const bool isExclusive = writes || layout.getCopyMask() == 0;
  TouchOp::create(builder, slice, nullptr, writes, isExclusive ? std::get<uint32_t>(*known) : 0);
}

/// How many of a sorted layout's registers follow each other in one row.
static uint32_t getRowRegisters(const Layout &layout, TileType type) {
  return 1U << llvm::popcount(getUnion(layout.registers) & type.getAxisMask(type.getRank() - 1));
}

/// A thread has only seven predicates, so with a guard for each element its accesses wait for each
/// other. The general form is not worth a second copy without them.
static bool hasManyGuards(simt::KernelOp form, const Layout &layout) {
  constexpr uint32_t predicates = 7;
  return getForm(form) == Form::unaligned && layout.getRegisterCount() > predicates;
}

Value TileLowering::loadAt(Value buffer, ValueRange indices, Type type) {
  return simt::LoadOp::create(builder, type, buffer, indices, constant(0, 64),
                              simt::getStoredBytes(type));
}

Value TileLowering::loadTail(Value buffer, ValueRange first, Value count, Value pad,
                             uint32_t vector) {
  return walkTail(first, count, /*backwards=*/true, pack(Values(vector, pad)),
                  [&](ValueRange indices, Value later) {
                    Values elements{loadAt(buffer, indices, pad.getType())};
                    llvm::append_range(elements, unpack(later));
                    return pack(ArrayRef(elements).drop_back());
                  });
}

Fragment TileLowering::lowerLoad(LoadOp load, const Layout &layout, Value shift) {
  const TileType type = load.getType();
  if (load.getBuffer().getType().getMemory() == simt::Memory::tile)
    touch(load.getBuffer(), /*writes=*/false, type, layout);
  for (const simt::SliceOp output :
       simt::getAliasedOutputs(load.getBuffer().getDefiningOp<simt::SliceOp>())) {
    if (load.getByElement())
      TouchOp::create(builder, output->getResult(0), nullptr, /*writes=*/false);
    else
      touch(output->getResult(0), /*writes=*/false, type, layout);
  }
  Fragment fragment{layout.sorted(), {}};
  const Window window(*this, load.getBuffer(), load.getIndices(), load.getRows(),
                      load.getByElement(), type, layout, getWidestAccess(load.getBuffer(), type),
                      shift);
  const uint32_t vector = window.getVector();

  // Every way gives vectors, so that nothing waits for a load before its first use.
  auto loadAll = [&](uint32_t width) {
    const Value pad = pack(Values(width, load.getPad()));
    Values parts;
    for (uint32_t reg = 0; reg < layout.getRegisterCount(); reg += width) {
      const uint32_t index = fragment.layout.getIndex(reg);
      parts.push_back(when(window.contains(index, width), pad, [&] {
                        return Values{
                            loadAt(load.getBuffer(), window.getIndices(index), pad.getType())};
                      }).front());
    }
    Values vectors;
    for (size_t part = 0; part < parts.size(); part += vector / width)
      vectors.push_back(pack(ArrayRef(parts).slice(part, vector / width)));
    return vectors;
  };
  auto withTails = [&](Values vectors) {
    const uint32_t row = getRowRegisters(layout, type);
    Value tail;
    for (auto [position, packed] : llvm::enumerate(vectors)) {
      const uint32_t index = fragment.layout.getIndex(position * vector);
      if (position * vector % row == 0) {
        const auto [first, count] = window.getTailOfRow(index);
        tail = loadTail(load.getBuffer(), first, count, load.getPad(), vector);
      }
      packed = select(window.isTail(index), tail, packed);
    }
    return vectors;
  };
  auto loadUnguarded = [&] {
    return Fragment::build(fragment.layout,
                           [&](uint32_t index) {
                             return loadAt(load.getBuffer(), window.getIndices(index),
                                           load.getPad().getType());
                           })
        .values;
  };
  auto loadAligned = [&] {
    if (vector == 1 && hasManyGuards(kernel, layout))
      return either(window.containsAll(), loadUnguarded, [&] { return loadAll(1); });
    const Values whole = loadAll(vector);
    return vector == 1 ? whole : when(window.holdsTails(), whole, [&] { return withTails(whole); });
  };
  for (const Value packed :
       either(window.areVectorsAligned(), loadAligned, [&] { return loadAll(1); }))
    llvm::append_range(fragment.values, unpack(packed));
  return fragment;
}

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
    auto storeAt = [&](ValueRange indices, Value part, uint32_t width) {
      simt::StoreOp::create(builder, part, store.getBuffer(), indices, constant(0, 64),
                            width * type.getElementBytes());
      return Values();
    };

    auto storeAll = [&](ValueRange parts) {
      const uint32_t width = values.size() / parts.size();
      for (auto [position, part] : llvm::enumerate(parts)) {
        const uint32_t index = layout.getIndex(position * width);
        when(window.contains(index, width), {},
             [&] { return storeAt(window.getIndices(index), part, width); });
      }
      return Values();
    };
    auto storeUnguarded = [&] {
      for (auto [reg, value] : llvm::enumerate(values))
        storeAt(window.getIndices(layout.getIndex(reg)), value, 1);
      return Values();
    };
    if (vector == 1 && hasManyGuards(kernel, layout))
      return either(window.containsAll(), storeUnguarded, [&] { return storeAll(values); });
    auto storeTails = [&] {
      const uint32_t row = getRowRegisters(layout, type);
      for (uint32_t first = 0; first < values.size(); first += row) {
        Value tail = vectors[first / vector];
        for (uint32_t reg = first + vector; reg < first + row; reg += vector)
          tail = select(window.isTail(layout.getIndex(reg)), vectors[reg / vector], tail);
        const auto [start, count] = window.getTailOfRow(layout.getIndex(first));
        walkTail(start, count, /*backwards=*/false, tail, [&](ValueRange indices, Value rest) {
          Values elements = unpack(rest);
          storeAt(indices, elements.front(), 1);
          std::ranges::rotate(elements, elements.begin() + 1);
          return pack(elements);
        });
      }
      return Values();
    };
    return either(
        window.areVectorsAligned(),
        [&] {
          storeAll(vectors);
          return vector == 1 ? Values() : when(window.holdsTails(), {}, storeTails);
        },
        [&] {
          Values scalars;
          for (const Value packed : vectors)
            llvm::append_range(scalars, unpack(packed));
          return storeAll(scalars);
        });
  });
}

} // namespace kernelc::tile
