// The dialect, its type, and everything that ODS generates.

#include "kernelc/Dialect/Tile/IR/Tile.h"
#include "kernelc/Support/TaggedDiagnostic.h"

#include "kc/abi.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace kernelc::tile;

static ParseResult parseShape(AsmParser &parser, SmallVectorImpl<int64_t> &shape) {
  return parser.parseDimensionList(shape, /*allowDynamic=*/false, /*withTrailingX=*/false);
}

static void printShape(AsmPrinter &printer, ArrayRef<int64_t> shape) {
  printer.printDimensionList(shape);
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

LogicalResult TileType::verify(function_ref<InFlightDiagnostic()> emitError,
                               ArrayRef<int64_t> shape, Element element, Attribute layout) {
  if (layout && !isa<RegistersAttr, SharedAttr>(layout))
    return emitError() << "expected a layout, but got " << layout;
  if (shape.empty() || shape.size() > kc::abi::max_tile_rank ||
      !llvm::all_of(shape, llvm::isPowerOf2_64))
    return withTag(emitError(), Tag::Contract) << "a tile has 1 to 4 extents, each a power of two";
  uint64_t bytes = getBytesOf(element);
  for (const int64_t extent : shape)
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, extent);
  if (bytes > maxTileBytes)
    return withTag(emitError(), Tag::Unsupported)
           << "this tile takes " << bytes << " bytes, but a block's registers hold " << maxTileBytes
           << "; walk it in smaller tiles";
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
