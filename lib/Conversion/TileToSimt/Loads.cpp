// Loads straight from a slice into registers.

#include "Window.h"

using namespace mlir;

namespace kernelc::tile {

Value TileLowering::loadAt(Value buffer, ValueRange indices, Type type) {
  return simt::LoadOp::create(builder, type, buffer, indices, constant(0, 64),
                              simt::getStoredBytes(type));
}

void TileLowering::touchForLoad(LoadOp load, const Layout &layout) {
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
}

/// A load stays in vectors, so that nothing waits for it before its first use.
struct TileLowering::Load {
  LoadOp op;
  Layout layout;
  Window window;
  Values vectors = {};
  Value hasTails = {};

  uint32_t getRowLength() { return getRowRegisters(layout, op.getType()); }
};

/// Gives the load's vectors, from accesses of `width` elements.
TileLowering::Values TileLowering::loadGuarded(Load &load, const Window &window, uint32_t width) {
  const Value pad = pack(Values(width, load.op.getPad()));
  Values parts;
  for (uint32_t reg = 0; reg < load.layout.getRegisterCount(); reg += width) {
    const uint32_t index = load.layout.getIndex(reg);
    llvm::append_range(parts, when(window.contains(index, width), pad, [&] {
                         return Values{
                             loadAt(load.op.getBuffer(), window.getIndices(index), pad.getType())};
                       }));
  }
  const uint32_t each = window.getVector() / width;
  Values vectors;
  for (size_t part = 0; part < parts.size(); part += each)
    vectors.push_back(pack(ArrayRef(parts).slice(part, each)));
  return vectors;
}

void TileLowering::branch(Value condition, ArrayRef<Load *> loads, function_ref<void()> ifTrue,
                          function_ref<void()> ifFalse) {
  const SmallVector<Values> before(
      llvm::map_range(loads, [](Load *load) { return load->vectors; }));
  auto run = [&](function_ref<void()> body) {
    for (auto [load, vectors] : llvm::zip(loads, before))
      load->vectors = vectors;
    body();
    Values all;
    for (const Load *load : loads)
      llvm::append_range(all, load->vectors);
    return all;
  };
  const Values all = either(condition, [&] { return run(ifTrue); }, [&] { return run(ifFalse); });
  const Value *next = all.begin();
  for (Load *load : loads)
    for (Value &vector : load->vectors)
      vector = *next++;
}

/// Behind one branch, because ptxas would put the work on a load before another's branch.
void TileLowering::loadByElement(ArrayRef<Load *> loads) {
  Value areInside = constant(1, 1);
  for (const Load *load : loads)
    areInside = make<arith::AndIOp>(load->window.containsAll(), areInside);
  branch(
      areInside, loads,
      [&] {
        for (Load *load : loads)
          load->vectors = Fragment::build(load->layout, [&](uint32_t index) {
                            return loadAt(load->op.getBuffer(), load->window.getIndices(index),
                                          load->op.getPad().getType());
                          }).values;
      },
      [&] {
        for (Load *load : loads)
          load->vectors = loadGuarded(*load, load->window.withOwnGuards(), 1);
      });
}

/// For the row that starts at register `first` in each of the loads.
void TileLowering::loadTailsOfRow(ArrayRef<Load *> loads, uint32_t first) {
  SmallVector<Tail> tails;
  for (Load *load : loads) {
    const auto [start, count] = load->window.getTailOfRow(load->layout.getIndex(first));
    tails.push_back({load->op.getBuffer(), start, select(load->hasTails, count, constant(0)),
                     load->op.getPad(), load->window.getVector()});
  }
  for (auto [load, tail] : llvm::zip(loads, loadTails(tails))) {
    const uint32_t vector = load->window.getVector();
    for (uint32_t reg = first; reg < first + load->getRowLength(); reg += vector) {
      const Value isTail = load->window.isTail(load->layout.getIndex(reg));
      Value &own = load->vectors[reg / vector];
      own = select(make<arith::AndIOp>(load->hasTails, isTail), tail, own);
    }
  }
}

void TileLowering::addTails(ArrayRef<Load *> loads) {
  auto hasOneRow = [](Load *load) {
    return load->getRowLength() == load->layout.getRegisterCount();
  };
  if (llvm::all_of(loads, hasOneRow))
    return loadTailsOfRow(loads, 0);
  // Without the branches, ptxas would start all rows' parts at once, and spill for them.
  for (Load *load : loads)
    for (uint32_t first = 0; first < load->layout.getRegisterCount(); first += load->getRowLength())
      branch(
          load->window.containsRow(load->layout.getIndex(first)), load,
          [&] { loadTailsOfRow(load, first); }, [] {});
}

TileLowering::Fragments TileLowering::lowerLoads(ArrayRef<std::pair<LoadOp, Layout>> ops,
                                                 Value shift) {
  for (const auto &[op, layout] : ops)
    touchForLoad(op, layout);

  SmallVector<Load, 2> loads;
  for (auto [op, layout] : ops)
    loads.push_back(
        {op, layout.sorted(),
         Window(*this, op.getBuffer(), op.getIndices(), op.getRows(), op.getByElement(),
                op.getType(), layout, getWidestAccess(op.getBuffer(), op.getType()), shift)});

  SmallVector<Load *> byElement, inVectors;
  for (Load &load : loads) {
    if (load.window.getVector() == 1 && hasManyGuards(kernel, load.layout)) {
      byElement.push_back(&load);
      continue;
    }
    // ptxas moves a value that all lanes share to a uniform register, and waits for it there and
    // then, with the later loads not yet started. Beside products, registers count for more.
    const bool isUniform = load.layout.getLaneMask() == 0 && !hasProducts;
    const Window window = isUniform ? load.window.withVaryingGuards() : load.window;
    builder.setLoc(load.op.getLoc());
    load.vectors = either(
        window.areVectorsAligned(), [&] { return loadGuarded(load, window, window.getVector()); },
        [&] { return loadGuarded(load, window, 1); });
    if (window.getVector() > 1)
      inVectors.push_back(&load);
  }
  loadByElement(byElement);

  Value hasTails = constant(0, 1);
  for (Load *load : inVectors) {
    load->hasTails =
        make<arith::AndIOp>(load->window.holdsTails(), load->window.areVectorsAligned());
    hasTails = make<arith::OrIOp>(load->hasTails, hasTails);
  }
  branch(hasTails, inVectors, [&] { addTails(inVectors); }, [] {});

  Fragments loaded;
  for (const Load &load : loads) {
    loaded.push_back({load.layout, {}});
    for (const Value vector : load.vectors)
      llvm::append_range(loaded.back().values, unpack(vector));
  }
  return loaded;
}

Fragment TileLowering::lowerLoad(LoadOp load, const Layout &layout, Value shift) {
  return lowerLoads({{load, layout}}, shift).front();
}

void TileLowering::lowerLoadsFrom(LoadOp first) {
  SmallVector<std::pair<LoadOp, Layout>> ops;
  for (LoadOp load = first; load && load.getType().getLayout() && !isShared(load);
       load = dyn_cast<LoadOp>(load->getNextNode()))
    ops.emplace_back(load, getLayout(load));
  for (auto [load, fragment] : llvm::zip(llvm::make_first_range(ops), lowerLoads(ops, nullptr)))
    define(load, fragment);
}

} // namespace kernelc::tile
