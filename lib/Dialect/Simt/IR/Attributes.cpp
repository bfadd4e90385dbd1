// The dialect's attributes, and where its discardable ones may sit.

#include "kernelc/Dialect/Simt/IR/Hopper.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace kernelc::simt;

LogicalResult TargetAttr::verify(function_ref<InFlightDiagnostic()> emitError, Capability,
                                 int64_t sharedBytes) {
  if (sharedBytes <= 0)
    return emitError() << "expected a positive size of shared memory, but got " << sharedBytes;
  return success();
}

LogicalResult MatrixLayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                       int32_t rowBytes, int32_t leadingBytes, int32_t strideBytes,
                                       bool) {
  if (!llvm::is_contained({32, 64, 128}, rowBytes))
    return emitError() << "expected rows of 32, 64 or 128 bytes, but got " << rowBytes;
  for (const int32_t bytes : {leadingBytes, strideBytes})
    if (bytes <= 0 || bytes % matrixAddressBytes != 0)
      return emitError() << "expected distances that are positive multiples of "
                         << matrixAddressBytes << " bytes, but got " << bytes;
  return success();
}

uint64_t MatrixLayoutAttr::getDescriptor() const {
  // 1 stands for a swizzle of 128 bytes, 2 for 64 and 3 for 32.
  const uint64_t swizzle = 8 - llvm::Log2_32(getRowBytes());
  auto field = [](int32_t bytes) { return static_cast<uint64_t>(bytes / matrixAddressBytes); };
  return field(getLeadingBytes()) << 16 | field(getStrideBytes()) << 32 | swizzle << 62;
}

template <typename Element> static bool isArrayOf(Attribute value) {
  auto array = dyn_cast<ArrayAttr>(value);
  return array && llvm::all_of(array, llvm::IsaPred<Element>);
}

static bool isSiteOf(Operation *op, Attribute value) {
  auto module = op->getParentOfType<ModuleOp>();
  const ArrayAttr sites = module ? getMark<SitesMark>(module) : nullptr;
  auto number = dyn_cast<IntegerAttr>(value);
  return sites && number && number.getValue().ult(sites.size());
}

LogicalResult SimtDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  const StringRef name = attribute.getName();
  const Attribute value = attribute.getValue();
  auto expect = [&](bool isPlaced, StringRef place, bool fits, StringRef kind) -> LogicalResult {
    if (!isPlaced)
      return op->emitError("expected '")
             << name << "' on " << place << ", but got it on '" << op->getName() << "'";
    if (!fits)
      return op->emitError("expected '") << name << "' to be " << kind << ", but got " << value;
    return success();
  };
  auto expectUnit = [&](bool isPlaced, StringRef place) {
    return expect(isPlaced, place, isa<UnitAttr>(value), "a unit attribute");
  };
  const bool isModule = isa<ModuleOp>(op);
  if (name == TargetMark::getNameStr())
    return expect(isModule, "a module", isa<TargetAttr>(value), "a #simt.target");
  if (name == LibraryFilesMark::getNameStr())
    return expect(isModule, "a module", isArrayOf<StringAttr>(value), "an array of strings");
  if (name == SitesMark::getNameStr())
    return expect(isModule, "a module", isArrayOf<SiteAttr>(value), "an array of #simt.site");
  if (name == SiteMark::getNameStr())
    return expect(op->getDialect() == this, "a simt op", isSiteOf(op, value),
                  "a position in the module's 'simt.sites'");
  if (name == ProvedMark::getNameStr())
    return expectUnit(isa<arith::ArithIntegerOverflowFlagsInterface, KernelOp>(op),
                      "a kernel or arithmetic with overflow flags");
  if (name == WrapsMark::getNameStr())
    return expectUnit(op->getNumResults() == 1 && op->getResult(0).getType().isInteger(),
                      "integer arithmetic");
  if (name == ComparedMark::getNameStr())
    return expectUnit(isa<StoreOp>(op), "a store");
  if (name == UncachedMark::getNameStr() || name == DeferredMark::getNameStr())
    return expectUnit(isa<LoadOp, StoreOp>(op), "a load or a store");
  if (name == RingMark::getNameStr())
    return expect(hasMark<DeferredMark>(op), "a deferred access", isa<IntegerAttr>(value),
                  "an integer");
  if (name == DistinctMark::getNameStr() || name == OnceMark::getNameStr())
    return expectUnit(isa<AtomicStoreOp>(op), "an atomic store");
  if (name == LanesMark::getNameStr())
    return expect(isa<BarrierOp, ShuffleOp, BallotOp, MatchOp>(op) && isWarpCollective(op),
                  "a warp's collective",
                  isa<IntegerAttr>(value) && llvm::is_contained({1, 2, 4, 8, 16}, getLanes(op)),
                  "a power of two below 32");
  if (name == TogetherMark::getNameStr())
    return expectUnit(hasMark<LanesMark>(op), "a collective with 'simt.lanes'");
  if (name == ApartMark::getNameStr())
    return expectUnit(isa<MBarrierInitOp, MBarrierArriveOp, MBarrierWaitOp>(op),
                      "an op on an mbarrier");
  if (name == UnfusedMark::getNameStr())
    return expectUnit(isa<arith::AddFOp, arith::SubFOp>(op), "a float sum or difference");

  return op->emitError("expected one of the dialect's attributes, but got '") << name << "'";
}
