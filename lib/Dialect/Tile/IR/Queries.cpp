// What passes ask of a kernel and its ops.

#include "kernelc/Dialect/Tile/IR/Tile.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace kernelc::tile {

Form getForm(simt::KernelOp kernel) {
  if (const FormAttr form = getMark<FormMark>(kernel))
    return form.getValue();
  return kernel.getFormOf() ? Form::dense : Form::general;
}

SmallVector<NoteAttr> getNotes(simt::KernelOp form) {
  const ArrayAttr notes = getMark<NotesMark>(form);
  return notes ? SmallVector<NoteAttr>(notes.getAsRange<NoteAttr>()) : SmallVector<NoteAttr>();
}

void addNote(simt::KernelOp form, const Twine &text, LocationAttr place) {
  const SmallVector<NoteAttr> known = getNotes(form);
  SmallVector<Attribute> notes(known.begin(), known.end());
  if (llvm::none_of(known, [&](NoteAttr note) { return note.getText() == text.str(); }))
    notes.push_back(NoteAttr::get(form.getContext(), text.str(), place));
  setMark<NotesMark>(form, ArrayAttr::get(form.getContext(), notes));
}

int32_t getLoopDepth(Operation *op) {
  int32_t depth = 0;
  while ((op = op->getParentOfType<LoopLikeOpInterface>()))
    ++depth;
  return depth;
}

FetcherAttr getFetcher(Operation *op) {
  if (auto gather = dyn_cast_or_null<GatherOp>(op))
    return gather.getFetcherAttr();
  auto load = dyn_cast_or_null<LoadOp>(op);
  return load ? load.getFetcherAttr() : nullptr;
}

ArrayRef<int32_t> getPiece(Value buffer) {
  const DenseI32ArrayAttr piece = getMark<PieceMark>(buffer.getDefiningOp());
  return piece ? piece.asArrayRef() : ArrayRef<int32_t>();
}

bool spansGrid(simt::SliceOp slice) {
  return hasMark<PieceMark>(slice) && !hasMark<OptionalMark>(slice);
}

Value getGroupOffsets(Value buffer) {
  simt::SliceOp output = getSlice(buffer);
  if (isRagged(buffer))
    for (simt::SliceOp slice : output->getBlock()->getOps<simt::SliceOp>())
      if (slice.getNumber() == output.getNumber() + 1)
        return slice;
  return nullptr;
}

bool canFail(Operation *op) {
  return op->walk([](simt::CheckOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

OpFoldResult findHalf(Value wide, FloatType half) {
  if (APFloat constant(0.0F); matchPattern(wide, m_ConstantFloat(&constant))) {
    bool isInexact = false;
    constant.convert(half.getFloatSemantics(), APFloat::rmNearestTiesToEven, &isInexact);
    return isInexact ? OpFoldResult()
                     : IntegerAttr::get(IntegerType::get(half.getContext(), 16),
                                        constant.bitcastToAPInt());
  }
  auto extension = wide.getDefiningOp<arith::ExtFOp>();
  auto bits = extension ? extension.getIn().getDefiningOp<arith::BitcastOp>() : nullptr;
  return bits && bits.getType() == half ? bits.getIn() : OpFoldResult();
}

bool isZero(Value tile) {
  auto map = getViewSource(tile).getDefiningOp<MapOp>();
  if (!map || map.getNumResults() != 1)
    return false;
  const Value element = map.getBody()->getTerminator()->getOperand(0);
  return matchPattern(element, m_Zero()) || matchPattern(element, m_PosZeroFloat());
}

} // namespace kernelc::tile
