// Markers and accesses become `simt` ops.

#include "Raise.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Import/Import.h"

#include "kc/device/markers.h"
#include "kernelc/Dialect/Tile/IR/Tile.h"
#include "kernelc/Support/TaggedDiagnostic.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace kernelc::import {
namespace {

class Raiser {
public:
  Raiser(simt::KernelOp kernel, const KernelInfo &info, const ObjectTable &objects,
         const Importer &importer)
      : kernel(kernel), info(info), objects(objects), importer(importer), rewriter(kernel) {}

  LogicalResult run();

private:
  Value getBuffer(unsigned number);
  Value createBuffer(unsigned number);
  Address getAddress(Value pointer) { return {rewriter, pointer}; }
  void raiseAccess(Operation *op);
  LogicalResult raiseCall(LLVM::CallOp call);
  LogicalResult raiseMarker(LLVM::CallOp call, Marker marker);

  Value createLane(Location loc);

  simt::KernelOp kernel;
  const KernelInfo &info;
  const ObjectTable &objects;
  const Importer &importer;
  IRRewriter rewriter;
  DenseMap<unsigned, Value> buffers;
  Operation *lastBuffer = nullptr;
};

} // namespace

static simt::GuaranteeAttr describeGuarantee(Builder &builder, const SliceInfo &slice) {
  using enum kc::abi::Guarantee;
  if (slice.guarantee == none)
    return nullptr;
  const bool isSigned =
      slice.elementType >= kc::abi::Scalar::i8 && slice.elementType <= kc::abi::Scalar::i64;
  return simt::GuaranteeAttr::get(builder.getContext(),
                                  slice.guarantee == zeroed     ? simt::Guarantee::zeroed
                                  : slice.guarantee == distinct ? simt::Guarantee::distinct
                                  : isSigned                    ? simt::Guarantee::rising_signed
                                                                : simt::Guarantee::rising_unsigned);
}

Value Raiser::createBuffer(unsigned number) {
  const Object &object = objects[number];
  const Location loc = kernel.getLoc();
  const StringRef name = StringRef(object.description).trim('\'');
  const auto alignment = static_cast<uint32_t>(object.alignment.value());
  auto typeIn = [&](simt::Memory memory, ArrayRef<int64_t> extents = {}) {
    return rewriter.getType<simt::BufferType>(memory, extents,
                                              std::max<int64_t>(object.elementBytes, 1));
  };
  switch (object.kind) {
  case Object::Kind::Slice: {
    const SliceInfo &slice = info.slices[object.position];
    const SmallVector<int64_t> extents(slice.rank, ShapedType::kDynamic);
    const bool isAliased = !object.aliases.empty();
    return simt::SliceOp::create(
        rewriter, loc,
        typeIn(isAliased ? simt::Memory::aliased : static_cast<simt::Memory>(slice.access),
               extents),
        name, alignment, object.position, slice.param, slice.offset,
        /*dense=*/false, /*aligned=*/false, simt::SourceShapeAttr(),
        describeGuarantee(rewriter, slice),
        isAliased ? rewriter.getDenseI32ArrayAttr(object.aliases) : nullptr);
  }
  case Object::Kind::Param:
    return simt::ParamOp::create(
        rewriter, loc, typeIn(simt::Memory::param), name, alignment, object.position,
        info.params[object.position].type == kc::abi::Scalar::other, /*fields=*/ArrayAttr());
  case Object::Kind::Shared:
    return simt::SharedOp::create(
        rewriter, loc, typeIn(simt::Memory::shared, object.extents), name, alignment,
        object.isDynamic, simt::SourceShapeAttr(), object.isDistributed,
        importer.hasVariables ? rewriter.getI32IntegerAttr(static_cast<int32_t>(number)) : nullptr);
  case Object::Kind::Global: {
    std::vector<int8_t> bytes = object.bytes;
    bytes.resize(std::max<size_t>(bytes.size(), 1));
    return simt::TableOp::create(rewriter, loc, typeIn(simt::Memory::constant), name, alignment,
                                 bytes);
  }
  default:
    return simt::LocalOp::create(rewriter, loc, typeIn(simt::Memory::local), name, alignment);
  }
}

Value Raiser::getBuffer(unsigned number) {
  Value &buffer = buffers[number];
  if (!buffer) {
    const OpBuilder::InsertionGuard guard(rewriter);
    if (lastBuffer)
      rewriter.setInsertionPointAfter(lastBuffer);
    else
      rewriter.setInsertionPointToStart(&kernel.getBody().front());
    buffer = createBuffer(number);
    lastBuffer = buffer.getDefiningOp();
  }
  return buffer;
}

void Raiser::raiseAccess(Operation *op) {
  const Location loc = op->getLoc();
  auto alignmentOf = [](auto access) {
    return static_cast<uint32_t>(access.getAlignment().value_or(1));
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](LLVM::LoadOp load) {
        const Address at = getAddress(load.getAddr());
        if (load.getOrdering() <= LLVM::AtomicOrdering::unordered)
          rewriter.replaceOpWithNewOp<simt::LoadOp>(op, load.getType(), at.buffer, at.indices,
                                                    at.offset, alignmentOf(load));
        else
          rewriter.replaceOpWithNewOp<simt::AtomicLoadOp>(op, load.getType(), at.buffer, at.indices,
                                                          at.offset, alignmentOf(load),
                                                          load.getOrdering(), at.getScope(load));
      })
      .Case([&](LLVM::StoreOp store) {
        const Address at = getAddress(store.getAddr());
        if (store.getOrdering() <= LLVM::AtomicOrdering::unordered)
          rewriter.replaceOpWithNewOp<simt::StoreOp>(op, store.getValue(), at.buffer, at.indices,
                                                     at.offset, alignmentOf(store));
        else
          rewriter.replaceOpWithNewOp<simt::AtomicStoreOp>(
              op, store.getValue(), at.buffer, at.indices, at.offset, alignmentOf(store),
              store.getOrdering(), at.getScope(store));
      })
      .Case([&](LLVM::AtomicRMWOp update) {
        const Address at = getAddress(update.getPtr());
        rewriter.replaceOpWithNewOp<simt::AtomicUpdateOp>(
            op, update.getBinOp(), update.getVal(), at.buffer, at.indices, at.offset,
            alignmentOf(update), update.getOrdering(), at.getScope(update));
      })
      .Case([&](LLVM::AtomicCmpXchgOp exchange) {
        const Address at = getAddress(exchange.getPtr());
        const Value old = simt::AtomicCasOp::create(
            rewriter, loc, exchange.getCmp(), exchange.getVal(), at.buffer, at.indices, at.offset,
            alignmentOf(exchange), exchange.getSuccessOrdering(), at.getScope(exchange));
        const Value done =
            arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::eq, old, exchange.getCmp());
        Value pair = LLVM::ZeroOp::create(rewriter, loc, exchange.getType());
        pair = LLVM::InsertValueOp::create(rewriter, loc, pair, old, ArrayRef<int64_t>{0});
        rewriter.replaceOpWithNewOp<LLVM::InsertValueOp>(op, pair, done, ArrayRef<int64_t>{1});
      })
      .Case([&](LLVM::FenceOp fence) {
        rewriter.replaceOpWithNewOp<simt::FenceOp>(
            op, fence.getOrdering(),
            fence.getSyncscope() == scopeNames[0] ? simt::Scope::block : simt::Scope::device);
      })
      .Case([&](LLVM::ReturnOp) { rewriter.replaceOpWithNewOp<simt::ReturnOp>(op); })
      .Default([&](Operation *) { raiseArithmetic(rewriter, op); });
}

/// Warps are runs of 32 threads, with x counting fastest.
Value Raiser::createLane(Location loc) {
  Value linear = simt::ThreadIdOp::create(rewriter, loc, simt::Axis::z);
  for (const simt::Axis axis : {simt::Axis::y, simt::Axis::x}) {
    const Value extent = simt::BlockDimOp::create(rewriter, loc, axis);
    const Value scaled = arith::MulIOp::create(rewriter, loc, linear, extent);
    linear =
        arith::AddIOp::create(rewriter, loc, scaled, simt::ThreadIdOp::create(rewriter, loc, axis));
  }
  return arith::RemUIOp::create(
      rewriter, loc, linear, arith::ConstantIntOp::create(rewriter, loc, kc::abi::warp_size, 32));
}

LogicalResult Raiser::raiseMarker(LLVM::CallOp call, Marker marker) {
  const Location loc = call.getLoc();
  const OperandRange arguments = call.getArgOperands();
  const std::optional<int64_t> first =
      arguments.empty() ? std::nullopt : getConstantIntValue(arguments[0]);
  const std::optional<simt::Axis> axis = simt::symbolizeAxis(first.value_or(-1));
  auto replaceId = [&]<typename Op>() {
    if (axis)
      rewriter.replaceOpWithNewOp<Op>(call, *axis);
    return success(axis.has_value());
  };
  switch (marker) {
  case Marker::thread_idx:
    return replaceId.operator()<simt::ThreadIdOp>();
  case Marker::block_dim:
    return replaceId.operator()<simt::BlockDimOp>();
  case Marker::block_idx:
    return replaceId.operator()<simt::BlockIdOp>();
  case Marker::grid_dim:
    return replaceId.operator()<simt::GridDimOp>();
  case Marker::lane:
    rewriter.replaceOp(call, createLane(loc));
    return success();
  case Marker::object: {
    const unsigned view = first.value_or(0);
    const unsigned number = objects[view].rawViewOf != 0 ? objects[view].rawViewOf : view;
    const Value zero = arith::ConstantIntOp::create(rewriter, loc, 0, 64);
    rewriter.replaceOpWithNewOp<simt::AddressOp>(call, call.getResult().getType(),
                                                 getBuffer(number),
                                                 arguments.slice(1, objects[number].rank), zero);
    return success();
  }
  case Marker::address: {
    const Address at = getAddress(arguments[0]);
    rewriter.replaceOpWithNewOp<simt::AddressOp>(call, rewriter.getI64Type(), at.buffer, at.indices,
                                                 at.offset);
    return success();
  }
  case Marker::object_extent:
    rewriter.replaceOpWithNewOp<simt::ExtentOp>(call, getBuffer(first.value_or(0)),
                                                getConstantIntValue(arguments[1]).value_or(0));
    return success();
  case Marker::check: {
    const Reason &reason = importer.getReason(getConstantIntValue(arguments[1]).value_or(0));
    const auto fault = static_cast<simt::Fault>(reason.fault);
    const bool reports = fault == simt::Fault::index || fault == simt::Fault::pointer;
    if (fault == simt::Fault::require)
      rewriter.replaceOpWithNewOp<simt::RequireOp>(call, arguments[0], reason.what);
    else
      rewriter.replaceOpWithNewOp<simt::CheckOp>(call, arguments[0], fault, reason.what,
                                                 arguments.take_back(reports ? 2 : 0));
    return success();
  }
  case Marker::mbarrier:
  case Marker::store:
  case Marker::load_matrix:
  case Marker::copy_async:
  case Marker::copy_bulk:
    return raiseTransfer(rewriter, call, marker, [&](unsigned ring) { return getBuffer(ring); });
  case Marker::tile_index:
    rewriter.replaceOpWithNewOp<tile::IndexOp>(
        call, getBuffer(ObjectTable::getSlice(info.findPartition().value_or(0))),
        first.value_or(0));
    return success();
  default:
    if (!isTileMarker(marker))
      return failure();
    SmallVector<Value> operands(arguments);
    if (isTileTransfer(marker))
      operands[0] = getBuffer(first.value_or(0));
    rewriter.replaceOpWithNewOp<tile::MarkerOp>(
        call, call.getResultTypes(), getMarkerName(marker).drop_front(strlen("__kc_tile_")),
        operands);
    return success();
  }
}

LogicalResult Raiser::raiseCall(LLVM::CallOp call) {
  const StringRef callee = call.getCallee().value_or("");
  const std::optional<Marker> marker = getMarker(callee);
  if (!marker) {
    rewriter.replaceOpWithNewOp<simt::MathOp>(call, call.getResult().getType(), callee,
                                              call.getArgOperands());
    return success();
  }
  if (const std::optional<LogicalResult> raised =
          raiseLibraryMarker(rewriter, call, *marker, importer))
    return *raised;
  if (succeeded(raiseCollective(rewriter, call, *marker)) || succeeded(raiseMarker(call, *marker)))
    return success();
  return emitUserError(call.getLoc(), Tag::Unsupported)
         << "'" << callee << "' is internal to kernelc";
}

static Operation *getLastAccess(Operation *end) {
  Operation *op = end->getPrevNode();
  while (!isa<simt::AccessOpInterface>(op))
    op = op->getPrevNode();
  return op;
}

/// In a CUDA file, an unordered access is half of an asynchronous copy.
static bool isUnordered(Operation *op) {
  auto load = dyn_cast<LLVM::LoadOp>(op);
  auto store = dyn_cast<LLVM::StoreOp>(op);
  return (load || store) &&
         (load ? load.getOrdering() : store.getOrdering()) == LLVM::AtomicOrdering::unordered;
}

/// A CUDA kernel's copy has the number of its ring, if any, as the name of its scope.
static void markCopy(Operation *access, StringAttr scope) {
  simt::setMark<simt::DeferredMark>(access);
  if (int64_t ring = 0; scope && !scope.getValue().getAsInteger(10, ring))
    simt::setMark<simt::RingMark>(access, Builder(access).getI64IntegerAttr(ring));
}

LogicalResult Raiser::run() {
  SmallVector<int64_t> aliases(info.slices.size());
  for (auto [number, slice] : llvm::enumerate(info.slices)) {
    for (const int32_t output : objects[ObjectTable::getSlice(number)].aliases)
      aliases[number] |= static_cast<int64_t>(uint64_t{1} << output);
    Operation *definition = getBuffer(ObjectTable::getSlice(number)).getDefiningOp();
    if (slice.access == kc::abi::Access::tile)
      simt::setMark<tile::PieceMark>(
          definition, rewriter.getDenseI32ArrayAttr(ArrayRef(slice.tile).take_front(slice.rank)));
    if (slice.access == kc::abi::Access::tile && slice.isOptional)
      simt::setMark<tile::OptionalMark>(definition, rewriter.getUnitAttr());
    if (slice.isRagged)
      simt::setMark<tile::RaggedMark>(definition, rewriter.getUnitAttr());
  }
  if (llvm::any_of(aliases, [](int64_t outputs) { return outputs != 0; }))
    kernel->setDiscardableAttr(aliasesAttrName, rewriter.getDenseI64ArrayAttr(aliases));
  for (Block &block : kernel.getBody()) {
    for (auto call : llvm::make_early_inc_range(block.getOps<LLVM::CallOp>())) {
      rewriter.setInsertionPoint(call);
      if (failed(raiseCall(call)))
        return failure();
    }
  }
  for (Block &block : kernel.getBody()) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      rewriter.setInsertionPoint(&op);
      const bool isVolatile = static_cast<bool>(op.getAttrOfType<UnitAttr>("volatile_"));
      const bool isDeferred = importer.isCuda && isUnordered(&op);
      const auto scope = op.getAttrOfType<StringAttr>("syncscope");
      Operation *next = op.getNextNode();
      raiseAccess(&op);
      if (isDeferred)
        markCopy(getLastAccess(next), scope);
      else if (isVolatile && !importer.isCuda)
        cast<simt::UnsafeOpInterface>(getLastAccess(next)).setUnsafe(true);
      else if (isVolatile && isa<simt::LoadOp, simt::StoreOp>(getLastAccess(next)))
        simt::setMark<simt::UncachedMark>(getLastAccess(next));
    }
  }
  return success();
}

LogicalResult raiseKernel(LLVM::LLVMFuncOp entry, const KernelInfo &info,
                          const ObjectTable &objects, const Importer &importer) {
  OpBuilder builder(entry);
  auto kernel = simt::KernelOp::create(builder, entry.getLoc(), info.symbol);
  kernel.setSourceName(info.name);
  kernel.setParamSizes(llvm::map_to_vector(
      info.params, [](const ParamInfo &param) { return static_cast<int32_t>(param.size); }));
  kernel.setParamAlignments(llvm::map_to_vector(
      info.params, [](const ParamInfo &param) { return static_cast<int32_t>(param.alignment); }));
  if (info.block)
    kernel.setBlock(ArrayRef<int32_t>(*info.block));
  kernel.setDomain(info.domain);
  kernel.setMaxThreads(info.maxThreads);
  kernel.setMinBlocks(info.minBlocks);
  kernel.setTile(info.track == kc::abi::Track::tile);
  if (info.warps)
    simt::setMark<tile::WarpsMark>(kernel, builder.getI32IntegerAttr(*info.warps));
  if (info.stages)
    simt::setMark<tile::StagesMark>(kernel, builder.getI32IntegerAttr(*info.stages));
  if (info.generalFormOnly)
    simt::setMark<tile::GeneralOnlyMark>(kernel, builder.getUnitAttr());
  if (info.split)
    simt::setMark<tile::SplitMark>(kernel, builder.getI32IntegerAttr(*info.split));
  if (info.spread)
    simt::setMark<tile::SpreadMark>(kernel, builder.getI32IntegerAttr(*info.spread));
  kernel.getBody().takeBody(entry.getBody());
  entry.erase();
  return Raiser(kernel, info, objects, importer).run();
}

} // namespace kernelc::import
