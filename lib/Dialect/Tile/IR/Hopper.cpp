#include "kernelc/Dialect/Tile/IR/Hopper.h"

#include <bit>

using namespace mlir;

namespace kernelc::tile {

static constexpr StringLiteral notesAttrName = "tile.notes";

std::optional<RingNeeds> RingNeeds::get(Operation *array) {
  const auto fields = array->getAttrOfType<DenseI32ArrayAttr>(ringAttrName);
  return fields ? std::optional(RingNeeds{fields[0], fields[1]}) : std::nullopt;
}

SmallVector<StringRef> getNotes(simt::KernelOp form) {
  const auto notes = form->getAttrOfType<ArrayAttr>(notesAttrName);
  return notes ? SmallVector<StringRef>(notes.getAsValueRange<StringAttr>())
               : SmallVector<StringRef>();
}

void addNote(simt::KernelOp form, const Twine &note) {
  const std::string text = note.str();
  SmallVector<StringRef> notes = getNotes(form);
  if (!llvm::is_contained(notes, text))
    notes.push_back(text);
  form->setAttr(notesAttrName, Builder(form).getStrArrayAttr(notes));
}

int32_t getLoopDepth(Operation *op) {
  int32_t depth = 0;
  while ((op = op->getParentOfType<LoopLikeOpInterface>()))
    ++depth;
  return depth;
}

RegisterShares::RegisterShares(int64_t consumerThreads, int32_t blocks) {
  // A multiprocessor has 512 registers for each thread of a warpgroup, and deals them in eights.
  constexpr int32_t all = 512, unit = 8, leastForProducer = 32, most = 256;
  const auto warpgroups = static_cast<int32_t>(consumerThreads / simt::warpgroupThreads);
  const int32_t atLaunch = (all / blocks / (warpgroups + 1)) & -unit;
  const int32_t pool = atLaunch * (warpgroups + 1);
  consumer = std::min(most, ((pool - leastForProducer) / warpgroups) & -unit);
  producer = pool - consumer * warpgroups;
}

simt::MatrixLayoutAttr getMatrixLayout(const SharedLayout &layout, TileType type, unsigned inner) {
  const unsigned outer = 2 * type.getRank() - 3 - inner;
  const uint32_t elementBytes = type.getElementBytes();
  // A swizzle only ever adds lower bits.
  auto distance = [&](unsigned axis, uint32_t coordinate) {
    return std::bit_floor(layout.getOffset(type.getIndex(axis, coordinate)));
  };
  const bool transposed = distance(inner, 1) != elementBytes;
  const unsigned along = transposed ? outer : inner, across = transposed ? inner : outer;
  uint32_t rowBytes = elementBytes;
  while (rowBytes < simt::maxBoxRowBytes && distance(along, rowBytes / elementBytes) == rowBytes)
    rowBytes *= 2;
  if (rowBytes < simt::stepBytes || (transposed && elementBytes != 2))
    return nullptr;

  for (const uint32_t offset : layout.offsets)
    if (offset != SharedLayout::swizzle(std::bit_floor(offset), rowBytes))
      return nullptr;
  constexpr uint32_t groupRows = 8;
  for (const uint32_t row : splitBits(groupRows - 1))
    if (distance(across, row) != row * rowBytes)
      return nullptr;
  const uint32_t inGroup = transposed ? rowBytes / elementBytes : groupRows;
  const uint32_t reach = std::min<int64_t>(type.getShape()[outer], simt::maxWarpgroupColumns);
  for (uint32_t coordinate = inGroup; coordinate < reach; coordinate *= 2)
    if (distance(outer, coordinate) != coordinate / inGroup * distance(outer, inGroup))
      return nullptr;

  auto field = [](uint32_t bytes) { return std::max<int32_t>(bytes, simt::matrixAddressBytes); };
  return simt::MatrixLayoutAttr::get(type.getContext(), static_cast<int32_t>(rowBytes),
                                     field(transposed ? distance(outer, inGroup) : 0),
                                     field(distance(across, groupRows)), transposed);
}

bool isReadInPlace(MmaOp mma, bool isLeft) {
  const Value tile = isLeft ? mma.getA() : mma.getB();
  Operation *source = getViewSource(tile).getDefiningOp();
  auto load = dyn_cast_or_null<LoadOp>(source);
  const TileType type = getTileType(tile);
  return (load ? load.getFetched() : isa_and_nonnull<StagedOp>(source)) &&
         getMatrixLayout(SharedLayout::getStagedView(tile), type,
                         type.getRank() - (isLeft ? 1 : 2));
}

} // namespace kernelc::tile
