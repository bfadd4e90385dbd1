// The verifiers. Those that a C++ program can trip speak to its author.

#include "kernelc/Dialect/Tile/IR/Tile.h"

#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Support/TaggedDiagnostic.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace kernelc;
using namespace kernelc::tile;

std::string tile::describeShape(ArrayRef<int64_t> shape) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::interleave(shape, stream, "x");
  return text;
}

static std::string describe(Value tile) { return describeShape(getTileType(tile).getExtents()); }

static LogicalResult refuse(Operation *op, const Twine &message) {
  return emitUserError(op->getLoc(), Tag::Contract) << message;
}

static bool broadcastsTo(ArrayRef<int64_t> shape, ArrayRef<int64_t> to) {
  return shape.size() <= to.size() &&
         llvm::equal(shape, to.take_back(shape.size()),
                     [](int64_t own, int64_t wanted) { return own == 1 || own == wanted; });
}

static LogicalResult verifyAxis(Operation *op, uint32_t axis, Value tile) {
  if (axis >= getTileType(tile).getRank())
    return refuse(op, "a tile of " + describe(tile) + " has no axis " +
                          Twine(static_cast<int32_t>(axis)));
  return success();
}

LogicalResult IndexOp::verify() {
  if (getAxis() >= getPiece(getOutput()).size())
    return emitOpError("expected a partitioned output with an axis ") << getAxis();
  return success();
}

LogicalResult GroupOp::verify() {
  if (!isRagged(getOutput()))
    return emitOpError("expected a ragged output");
  return success();
}

LogicalResult IotaOp::verify() {
  if (getType().getElement() != Element::i32)
    return emitOpError("expected a tile of i32, but got ") << getType();
  return verifyAxis(*this, getAxis(), getResult());
}

static LogicalResult verifyTransfer(Operation *op, TypedValue<simt::BufferType> buffer,
                                    ValueRange indices, ValueRange rows, Value tile) {
  auto slice = buffer.getDefiningOp<simt::SliceOp>();
  const simt::BufferType type = buffer.getType();
  if (!slice || indices.size() != type.getRank() ||
      type.getElementBytes() != getTileType(tile).getElementBytes())
    return op->emitOpError(
        "expected a slice of the tile's elements, and an index for each of its axes");
  if (rows.size() != (isRagged(buffer) ? 2 : 0))
    return op->emitOpError("expected two rows for a ragged output, and else none");
  const bool isPiece =
      type.getMemory() == simt::Memory::tile && getPiece(buffer).size() == type.getRank();
  if (!isPiece &&
      (isa<StoreOp>(op) ||
       !llvm::is_contained({simt::Memory::input, simt::Memory::aliased}, type.getMemory())))
    return op->emitOpError("cannot be used on ") << type;
  if (getTileType(tile).getRank() != type.getRank())
    return refuse(op, "'" + slice.getSourceName() + "' has rank " + Twine(type.getRank()) +
                          ", but this tile of " + describe(tile) + " has rank " +
                          Twine(getTileType(tile).getRank()));
  return success();
}

LogicalResult LoadOp::verify() {
  if (getPad().getType() != getType().getScalarType())
    return emitOpError("expected a pad of ")
           << getType().getScalarType() << ", but got " << getPad().getType();
  return verifyTransfer(*this, getBuffer(), getIndices(), getRows(), getResult());
}

LogicalResult StoreOp::verify() {
  return verifyTransfer(*this, getBuffer(), getIndices(), getRows(), getValue());
}

static LogicalResult refuseToBroadcast(Operation *op, ValueRange tiles) {
  return refuse(
      op,
      "tiles of " +
          llvm::join(llvm::map_range(tiles, [](Value each) { return describe(each); }), " and ") +
          " do not broadcast: counted from the last axis, their extents must be equal or 1");
}

static LogicalResult verifyIndexed(Operation *op, TypedValue<simt::BufferType> buffer,
                                   ValueRange indices, Value tile,
                                   ArrayRef<simt::Memory> memories) {
  const simt::BufferType type = buffer.getType();
  if (!getSlice(buffer) || indices.size() != type.getRank() ||
      type.getElementBytes() != getTileType(tile).getElementBytes())
    return op->emitOpError(
        "expected a slice of the tile's elements, and an index for each of its axes");
  if (!llvm::is_contained(memories, type.getMemory()))
    return op->emitOpError("cannot be used on ") << type;
  for (const Value index : indices) {
    if (getTileType(index).getElement() >= Element::f8e4m3)
      return op->emitOpError("expected indices of integers, but got ") << index.getType();
    if (!broadcastsTo(getTileType(index).getExtents(), getTileType(tile).getExtents()))
      return refuseToBroadcast(op, {index, tile});
  }
  return success();
}

LogicalResult GatherOp::verify() {
  if (getPad().getType() != getType().getScalarType())
    return emitOpError("expected a pad of ")
           << getType().getScalarType() << ", but got " << getPad().getType();
  return verifyIndexed(*this, getBuffer(), getIndices(), getResult(),
                       {simt::Memory::input, simt::Memory::aliased});
}

LogicalResult ScatterOp::verify() {
  if (getOld() && (!getAdds() || getOld().getType().withLayout(nullptr) !=
                                     getValue().getType().withLayout(nullptr)))
    return emitOpError("expected a result only of an addition, and like its value");
  return verifyIndexed(*this, getBuffer(), getIndices(), getValue(),
                       getAdds() ? simt::Memory::atomic : simt::Memory::scatter);
}

LogicalResult ScatterOp::canonicalize(ScatterOp op, PatternRewriter &rewriter) {
  if (!op.getOld() || !op.getOld().use_empty())
    return failure();
  ScatterOp::create(rewriter, op.getLoc(), TypeRange(), op->getOperands(), op.getProperties());
  rewriter.eraseOp(op);
  return success();
}

LogicalResult ConvertOp::verify() {
  const TileType source = getSource().getType();
  if (!source.getLayout() || !getType().getLayout() ||
      source.withLayout(getType().getLayout()) != getType())
    return emitOpError("expected one tile in two layouts, but got ")
           << source << " and " << getType();
  return success();
}

LogicalResult TouchOp::verify() {
  if (!getSlice() == !getRange())
    return emitOpError("expected either a slice or a range");
  return success();
}

LogicalResult ReshapeOp::verify() {
  if (getSource().getType().getElement() != getType().getElement())
    return emitOpError("cannot change the element type");
  if (getSource().getType().getSize() != getType().getSize())
    return emitOpError("expected a result of ")
           << getSource().getType().getSize() << " elements with its padding, but got "
           << getType();
  return success();
}

LogicalResult TakeOp::verify() {
  const TileType indices = getIndices().getType();
  if (indices.getElement() != Element::i32 || indices.getExtents() != getType().getExtents() ||
      getSource().getType().getElement() != getType().getElement())
    return emitOpError("expected the source's elements in the shape of indices of i32");
  return success();
}

LogicalResult PermuteOp::verify() {
  const TileType source = getSource().getType();
  const auto axes = llvm::to_vector(llvm::seq<int32_t>(static_cast<int32_t>(source.getRank())));
  if (!std::is_permutation(axes.begin(), axes.end(), getOrder().begin(), getOrder().end()))
    return refuse(*this, "a permutation must name each of the tile's " + Twine(source.getRank()) +
                             " axes once");
  const auto shape =
      llvm::map_to_vector(getOrder(), [&](int32_t axis) { return source.getExtents()[axis]; });
  if (getType().withLayout(nullptr) != TileType::get(getContext(), shape, source.getElement()))
    return emitOpError("expected a result of ")
           << describeShape(shape) << ", but got " << getType();
  return success();
}

/// The body takes `copies` elements of each tile, and yields one for each result of `shape`.
static LogicalResult verifyBody(Operation *op, unsigned copies, ArrayRef<int64_t> shape) {
  auto scalarOf = [](Value tile) { return getTileType(tile).getScalarType(); };
  SmallVector<Type> arguments;
  for (unsigned copy = 0; copy < copies; ++copy)
    llvm::append_range(arguments, llvm::map_range(op->getOperands(), scalarOf));
  Block &body = op->getRegion(0).front();
  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(body.getArgumentTypes(), arguments) ||
      !llvm::equal(yield.getOperandTypes(), llvm::map_range(op->getResults(), scalarOf)))
    return op->emitOpError("expected a body from the tiles' elements to the results'");
  for (const Value result : op->getResults())
    if (getTileType(result).getExtents() != shape)
      return op->emitOpError("expected a result of ")
             << describeShape(shape) << ", but got " << describe(result);
  return success();
}

LogicalResult MapOp::verify() {
  for (const Value tile : getTiles()) {
    if (broadcastsTo(getTileType(tile).getExtents(), getShape()))
      continue;
    if (getTiles().size() == 1)
      return refuse(*this, "a tile of " + describe(tile) + " does not broadcast to " +
                               describeShape(getShape()));
    return refuseToBroadcast(*this, getTiles());
  }
  return verifyBody(*this, 1, getShape());
}

SmallVector<Value> MapOp::getWrittenSlices() {
  SetVector<Value> slices;
  getBody()->walk([&](simt::AccessOpInterface access) {
    if (access.getBuffer().getType().isSlice() && !isa<simt::LoadOp>(access))
      slices.insert(access.getBuffer());
  });
  return SmallVector<Value>(slices.getArrayRef());
}

template <typename Op> static LogicalResult verifyCombination(Op op) {
  if (op.getTiles().empty() || op.getTiles().size() != op.getNumResults())
    return op.emitOpError("expected one result for each of at least one tile");
  const Value first = op.getTiles().front();
  for (auto [tile, result] : llvm::zip(op.getTiles(), op.getResults())) {
    if (getTileType(tile).getExtents() != getTileType(first).getExtents())
      return refuse(op, "tiles of " + describe(first) + " and " + describe(tile) +
                            " cannot be combined together");
    if (getTileType(tile).getElement() != getTileType(result).getElement())
      return op.emitOpError("cannot change the element type");
  }
  if (failed(verifyAxis(op, op.getAxis(), first)))
    return failure();
  SmallVector<int64_t> shape(getTileType(first).getExtents());
  if (isa<ReduceOp>(op))
    shape[op.getAxis()] = 1;
  return verifyBody(op, 2, shape);
}

LogicalResult ReduceOp::verify() { return verifyCombination(*this); }

LogicalResult ScanOp::verify() { return verifyCombination(*this); }

LogicalResult JoinBlocksOp::verify() {
  if (getTiles().empty() || getTiles().getTypes() != getResultTypes())
    return emitOpError("expected results like each of at least one tile");
  return verifyBody(*this, 2, getTileType(getTiles().front()).getExtents());
}

void MmaOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getAsync())
    effects.emplace_back(MemoryEffects::Write::get());
}

Speculation::Speculatability MmaOp::getSpeculatability() {
  return getAsync() ? Speculation::NotSpeculatable : Speculation::Speculatable;
}

LogicalResult MmaOp::verify() {
  const ArrayRef<int64_t> a = getA().getType().getExtents();
  const ArrayRef<int64_t> b = getB().getType().getExtents();
  const ArrayRef<int64_t> sum = getType().getExtents();
  if (a.size() < 2 || b.size() < 2 || sum.size() < 2 || a.back() != b.end()[-2] ||
      a.end()[-2] != sum.end()[-2] || b.back() != sum.back() ||
      !broadcastsTo(a.drop_back(2), sum.drop_back(2)) ||
      !broadcastsTo(b.drop_back(2), sum.drop_back(2)))
    return refuse(*this, "'kc::mma' takes tiles of MxK, KxN and MxN, but has " + describeShape(a) +
                             ", " + describeShape(b) + " and " + describeShape(sum));

  const Element left = getA().getType().getElement();
  const Element right = getB().getType().getElement();
  const Element total = getType().getElement();
  auto isByte = [](Element element) { return element == Element::i8 || element == Element::u8; };
  auto isHalf = [](Element element) { return element == Element::f16 || element == Element::bf16; };
  const bool isPlain =
      left == total && right == total && (total < Element::f8e4m3 || total >= Element::f32);
  if (!isPlain && !(total == Element::f64 && left == Element::f32 && left == right) &&
      !(total == Element::f32 && left == right && isHalf(left)) &&
      !(total == Element::f32 && isFloat8(getA().getType()) && isFloat8(getB().getType())) &&
      !(total == Element::i32 && isByte(left) && isByte(right)))
    return emitOpError("cannot add a product of ")
           << stringifyElement(left) << " and " << stringifyElement(right) << " to "
           << stringifyElement(total);
  if (!llvm::isPowerOf2_64(a.back()) &&
      a.back() * getA().getType().getElementBytes() % simt::stepBytes != 0)
    return emitOpError("expected a shared axis of whole steps, but got ") << a.back();
  return success();
}

LogicalResult ItemOp::verify() {
  if (getTile().getType().getSize() != 1 || getType() != getTile().getType().getScalarType())
    return emitOpError("expected a tile of one ")
           << getType() << ", but got " << getTile().getType();
  return success();
}
