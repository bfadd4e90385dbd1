// The dialect, its type, and everything that ODS generates.

#include "kernelc/Dialect/Tile/IR/Tile.h"
#include "kernelc/Support/TaggedDiagnostic.h"

#include "kc/abi.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace kernelc;
using namespace kernelc::tile;

static SmallVector<int64_t> roundUp(ArrayRef<int64_t> extents) {
  return SmallVector<int64_t>(llvm::map_range(extents, llvm::PowerOf2Ceil));
}

static ParseResult parseShape(AsmParser &parser, SmallVectorImpl<int64_t> &extents,
                              SmallVectorImpl<int64_t> &shape) {
  if (parser.parseDimensionList(extents, /*allowDynamic=*/false, /*withTrailingX=*/false))
    return failure();
  shape = roundUp(extents);
  return success();
}

static void printShape(AsmPrinter &printer, ArrayRef<int64_t> extents, ArrayRef<int64_t>) {
  printer.printDimensionList(extents);
}

#include "kernelc/Dialect/Tile/IR/TileDialect.cpp.inc"
#include "kernelc/Dialect/Tile/IR/TileEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "kernelc/Dialect/Tile/IR/TileAttributes.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "kernelc/Dialect/Tile/IR/TileTypes.cpp.inc"

#define GET_OP_CLASSES
#include "kernelc/Dialect/Tile/IR/TileOps.cpp.inc"

static_assert(unsigned(Element::f64) == unsigned(kc::abi::Scalar::f64));

static_assert(unsigned(Form::tma) == unsigned(kc::abi::Form::tma));

void TileDialect::initialize() {
  addTypes<TileType, ChannelType>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "kernelc/Dialect/Tile/IR/TileAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "kernelc/Dialect/Tile/IR/TileOps.cpp.inc"
      >();
}

LogicalResult TileDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  const StringRef name = attribute.getName();
  const Attribute value = attribute.getValue();
  const bool isKernel = isa<simt::KernelOp>(op);
  bool fits = false;
  if (llvm::is_contained({WarpsMark::getNameStr(), StagesMark::getNameStr(),
                          SplitMark::getNameStr(), SpreadMark::getNameStr(),
                          PersistentMark::getNameStr(), SharedBytesMark::getNameStr()},
                         name))
    fits = isKernel && isa<IntegerAttr>(value);
  else if (name == GeneralOnlyMark::getNameStr())
    fits = isKernel && isa<UnitAttr>(value);
  else if (name == FormMark::getNameStr())
    fits = isKernel && isa<FormAttr>(value);
  else if (name == NotesMark::getNameStr())
    fits = isKernel && isa<ArrayAttr>(value) &&
           llvm::all_of(cast<ArrayAttr>(value), llvm::IsaPred<NoteAttr>);
  else if (name == PieceMark::getNameStr())
    fits = isa<simt::SliceOp>(op) && isa<DenseI32ArrayAttr>(value);
  else if (name == RaggedMark::getNameStr() || name == OptionalMark::getNameStr())
    fits = hasMark<PieceMark>(op) && isa<UnitAttr>(value);
  else if (name == ScratchMark::getNameStr())
    fits = isa<RangeAttr>(value);
  if (!fits)
    return op->emitError("expected one of the dialect's attributes, in its place, but got '")
           << name << "' = " << value << " on '" << op->getName() << "'";
  return success();
}

/// Registers and threads may hold each bit of the index once. Shared memory has an offset for each.
static bool fitsShape(Attribute layout, uint32_t size) {
  if (auto shared = dyn_cast<SharedAttr>(layout))
    return shared.getOffsets().size() == llvm::Log2_32(size);
  auto held = cast<RegistersAttr>(layout);
  uint32_t seen = 0;
  for (const uint32_t bit : llvm::concat<const int32_t>(held.getRegisters().asArrayRef(),
                                                        held.getThreads().asArrayRef()))
    if ((bit & (bit - 1)) != 0 || (std::exchange(seen, seen | bit) & bit) != 0)
      return false;
  return seen < size;
}

static unsigned getBytesOf(Element element) {
  switch (element) {
  case Element::i16:
  case Element::u16:
  case Element::f16:
  case Element::bf16:
    return 2;
  case Element::i32:
  case Element::u32:
  case Element::f32:
    return 4;
  case Element::i64:
  case Element::u64:
  case Element::f64:
    return 8;
  default:
    return 1;
  }
}

static uint64_t countBytes(ArrayRef<int64_t> extents, Element element) {
  uint64_t bytes = getBytesOf(element);
  for (const int64_t extent : extents)
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, llvm::PowerOf2Ceil(extent));
  return bytes;
}

LogicalResult kernelc::tile::verifyTileSize(Location loc, ArrayRef<int64_t> extents,
                                            Element element, int64_t blocks) {
  const uint64_t bytes = countBytes(extents, element),
                 room = llvm::PowerOf2Ceil(blocks) * maxTileBytes;
  if (bytes <= room)
    return success();
  return emitUserError(loc, Tag::Unsupported)
         << "this tile takes " << bytes << " bytes"
         << (llvm::all_of(extents, llvm::isPowerOf2_64)
                 ? ""
                 : " with its extents rounded up to powers of two")
         << ", but a " << (blocks > 1 ? "cluster" : "block") << "'s registers hold " << room
         << "; walk it in smaller tiles";
}

LogicalResult TileType::verify(function_ref<InFlightDiagnostic()> emitError,
                               ArrayRef<int64_t> extents, ArrayRef<int64_t> shape, Element element,
                               Attribute layout) {
  if (layout && !isa<RegistersAttr, SharedAttr>(layout))
    return emitError() << "expected a layout, but got " << layout;
  if (shape.empty() || shape.size() > kc::abi::max_tile_rank ||
      !llvm::all_of(extents, [](int64_t each) {
        return llvm::isPowerOf2_64(each) || (each > 0 && each % 8 == 0);
      }))
    return withTag(emitError(), Tag::Contract)
           << "a tile has 1 to 4 extents, each a power of two or a multiple of 8";
  if (countBytes(extents, element) > kc::abi::max_cluster_blocks * maxTileBytes)
    return emitError() << "expected a tile that fits in a cluster's registers";
  if (layout && !fitsShape(layout, ShapedType::getNumElements(shape)))
    return emitError() << "expected a layout for " << ShapedType::getNumElements(shape)
                       << " elements, but got " << layout;
  return success();
}

uint32_t TileType::getSize() const { return ShapedType::getNumElements(getShape()); }

unsigned TileType::getElementBytes() const { return getBytesOf(getElement()); }

Type TileType::getScalarType() const {
  if (getElement() == Element::f32)
    return Float32Type::get(getContext());
  if (getElement() == Element::f64)
    return Float64Type::get(getContext());
  return IntegerType::get(getContext(), 8 * getElementBytes());
}

static uint32_t getStride(TileType type, unsigned axis) {
  return ShapedType::getNumElements(type.getShape().drop_front(axis + 1));
}

uint32_t TileType::getAxisMask(unsigned axis) const {
  return (getShape()[axis] - 1) * getStride(*this, axis);
}

bool TileType::contains(uint32_t index) const {
  return llvm::all_of(llvm::seq(getRank()), [&](unsigned axis) {
    return getCoordinate(index, axis) < getExtents()[axis];
  });
}

unsigned TileType::getAxis(uint32_t bit) const {
  unsigned axis = 0;
  while ((getAxisMask(axis) & bit) == 0)
    ++axis;
  return axis;
}

uint32_t TileType::getCoordinate(uint32_t index, unsigned axis) const {
  return (index & getAxisMask(axis)) / getStride(*this, axis);
}

uint32_t TileType::getIndex(unsigned axis, uint32_t coordinate) const {
  return coordinate * getStride(*this, axis) & getAxisMask(axis);
}
