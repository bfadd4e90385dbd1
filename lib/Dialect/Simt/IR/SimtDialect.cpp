// The dialect, its type and attributes, and everything that ODS generates.

#include "kernelc/Dialect/Simt/IR/Simt.h"

#include "kc/abi.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace kernelc::simt;

#include "kernelc/Dialect/Simt/IR/SimtDialect.cpp.inc"
#include "kernelc/Dialect/Simt/IR/SimtEnums.cpp.inc"
#include "kernelc/Dialect/Simt/IR/SimtInterfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "kernelc/Dialect/Simt/IR/SimtAttributes.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "kernelc/Dialect/Simt/IR/SimtTypes.cpp.inc"

#define GET_OP_CLASSES
#include "kernelc/Dialect/Simt/IR/SimtOps.cpp.inc"

static_assert(unsigned(Memory::tile) == unsigned(kc::abi::Access::tile));
static_assert(unsigned(Fault::claim) == unsigned(kc::abi::Fault::claim));

void SimtDialect::initialize() {
  addTypes<BufferType>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "kernelc/Dialect/Simt/IR/SimtAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "kernelc/Dialect/Simt/IR/SimtOps.cpp.inc"
      >();
}

Operation *SimtDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                            Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

int64_t kernelc::simt::getStoredBytes(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return llvm::divideCeilSigned(vector.getNumElements() * vector.getElementTypeBitWidth(), 8);
  return llvm::divideCeil(type.getIntOrFloatBitWidth(), 8);
}

int64_t BufferType::getBytes() const {
  return ShapedType::getNumElements(getExtents()) * getElementBytes();
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError, Memory memory,
                                 ArrayRef<int64_t> extents, int64_t elementBytes) {
  if (elementBytes <= 0)
    return emitError() << "expected a positive element size, but got " << elementBytes;
  const bool isSlice = memory <= Memory::aliased;
  const size_t leastRank = isSlice || memory == Memory::shared ? 1 : 0;
  const size_t mostRank = leastRank * kc::abi::max_rank;
  if (extents.size() < leastRank || extents.size() > mostRank)
    return emitError() << "expected " << stringifyMemory(memory) << " memory to have rank "
                       << leastRank << " to " << mostRank << ", but got " << extents.size();
  if (llvm::any_of(extents, [&](int64_t e) { return ShapedType::isDynamic(e) != isSlice; }))
    return emitError() << "expected " << stringifyMemory(memory) << " memory to have "
                       << (isSlice ? "dynamic" : "static") << " extents";
  return success();
}

Type BufferType::parse(AsmParser &parser) {
  const SMLoc loc = parser.getCurrentLocation();
  StringRef keyword;
  SmallVector<int64_t> extents;
  if (parser.parseLess() || parser.parseKeyword(&keyword) || parser.parseComma() ||
      parser.parseDimensionList(extents, /*allowDynamic=*/true, /*withTrailingX=*/false))
    return {};
  std::optional<Memory> memory = symbolizeMemory(keyword);
  if (!memory) {
    parser.emitError(loc) << "unknown memory '" << keyword << "'";
    return {};
  }
  int64_t elementBytes = 0;
  if (succeeded(parser.parseOptionalKeyword("of"))) {
    if (parser.parseInteger(elementBytes))
      return {};
  } else if (extents.size() == 1) {
    elementBytes = extents.pop_back_val();
  }
  if (parser.parseGreater())
    return {};
  return parser.getChecked<BufferType>(loc, parser.getContext(), *memory, extents, elementBytes);
}

void BufferType::print(AsmPrinter &printer) const {
  printer << '<' << stringifyMemory(getMemory()) << ", ";
  if (getRank() > 0) {
    printer.printDimensionList(getExtents());
    printer << " of ";
  }
  printer << getElementBytes() << '>';
}
