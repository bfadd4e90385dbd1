// Buffers become addresses and strides, and accesses become LLVM's.

#include "kernelc/Conversion/SimtToLLVM.h"

#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Support/KernelInfo.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace kernelc {

LLVM::LLVMPointerType KernelLowering::getPointerType(unsigned addressSpace) {
  return LLVM::LLVMPointerType::get(builder.getContext(), addressSpace);
}

Value KernelLowering::offsetBy(Value pointer, Value bytes) {
  return LLVM::GEPOp::create(builder, loc, pointer.getType(), builder.getI8Type(), pointer, bytes,
                             LLVM::GEPNoWrapFlags::inbounds);
}

Value KernelLowering::load(Type type, Value pointer, int64_t offset) {
  return LLVM::LoadOp::create(builder, loc, type, offsetBy(pointer, offset));
}

KernelLowering::Buffer KernelLowering::lowerSlice(simt::SliceOp slice) {
  const SliceLayout layout{slice.getType().getRank()};
  const Value fields = offsetBy(getParamAddress(slice.getParam()), slice.getOffset());
  const Value elementBytes = constant(slice.getType().getElementBytes());
  // Masks that change nothing tell LLVM what the launch has checked.
  const Value alignedBits = constant(-kc::abi::vector_bytes);

  Buffer buffer;
  buffer.start = load(getPointerType(getGlobalAddressSpace()), fields, SliceLayout::data());
  if (slice.getAligned())
    buffer.start = LLVM::PtrMaskOp::create(builder, loc, buffer.start, alignedBits);
  for (const unsigned axis : llvm::seq(layout.rank)) {
    buffer.extents.push_back(load(builder.getI64Type(), fields, SliceLayout::extent(axis)));
    LLVM::AssumeOp::create(builder, loc,
                           arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::sge,
                                                 buffer.extents.back(), constant(0)));
    const bool isLast = axis + 1 == layout.rank;
    Value stride = elementBytes;
    if (!isLast || !slice.getDense())
      stride = arith::MulIOp::create(
          builder, loc, load(builder.getI64Type(), fields, layout.stride(axis)), elementBytes);
    if (!isLast && slice.getAligned())
      stride = arith::AndIOp::create(builder, loc, stride, alignedBits);
    buffer.strides.push_back(stride);
  }
  return buffer;
}

/// Named by its contents, so that kernels share it.
Value KernelLowering::lowerTable(simt::TableOp table) {
  const StringRef bytes(reinterpret_cast<const char *>(table.getBytes().data()),
                        table.getBytes().size());
  const llvm::XXH128_hash_t hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes));
  const unsigned alignment = std::max<unsigned>(table.getAlignment(), kc::abi::vector_bytes);
  const std::string name = "kc_table_" + llvm::utohexstr(hash.high64) +
                           llvm::utohexstr(hash.low64) + "_" + std::to_string(alignment);
  return getGlobal(name, table.getType().getBytes(), alignment, getGlobalAddressSpace(),
                   [&](LLVM::GlobalOp global) {
                     global.setConstant(true);
                     global.setValueAttr(builder.getStringAttr(bytes));
                   });
}

Value KernelLowering::getString(StringRef text) {
  const llvm::XXH128_hash_t hash = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(text));
  const std::string bytes = text.str() + '\0';
  const Value address = getGlobal(
      "kc_text_" + llvm::utohexstr(hash.high64) + llvm::utohexstr(hash.low64),
      static_cast<int64_t>(bytes.size()), 1, getGlobalAddressSpace(), [&](LLVM::GlobalOp global) {
        global.setConstant(true);
        global.setValueAttr(builder.getStringAttr(bytes));
      });
  return builder.createOrFold<LLVM::AddrSpaceCastOp>(loc, getPointerType(), address);
}

void KernelLowering::lowerBuffer(simt::BufferOpInterface op) {
  auto type = cast<simt::BufferType>(op->getResult(0).getType());
  Buffer buffer;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](simt::SliceOp slice) { buffer = lowerSlice(slice); })
      .Case([&](simt::ParamOp param) { buffer.start = getParamAddress(param.getParam()); })
      .Case([&](simt::TableOp table) { buffer.start = lowerTable(table); })
      .Case([&](simt::LocalOp local) {
        buffer.start =
            LLVM::AllocaOp::create(builder, loc, getPointerType(),
                                   LLVM::LLVMArrayType::get(builder.getI8Type(), type.getBytes()),
                                   constant(1), local.getAlignment());
      })
      .Case([&](simt::SharedOp) {
        buffer.start = offsetBy(getSharedMemory(), resources.sharedOffsets.lookup(op));
        int64_t stride = type.getBytes();
        for (const int64_t extent : type.getExtents()) {
          buffer.extents.push_back(constant(extent));
          buffer.strides.push_back(constant(stride /= extent));
        }
      });
  if (!type.isReadOnly() && type.getMemory() != simt::Memory::local) {
    if (!domain)
      domain = LLVM::AliasScopeDomainAttr::get(builder.getContext());
    buffer.scope = LLVM::AliasScopeAttr::get(domain);
    scoped.push_back(op->getResult(0));
  }
  buffers[op->getResult(0)] = buffer;
}

Value KernelLowering::getAddress(Value buffer, ValueRange indices, Value offset) {
  const Buffer &lowered = buffers[buffer];
  // Checks precede every access, so none of this wraps where it matters.
  const auto noWrap = arith::IntegerOverflowFlags::nsw;
  Value address = lowered.start;
  auto slice = buffer.getDefiningOp<simt::SliceOp>();
  auto sum = slice && !slice.getDense() && !indices.empty()
                 ? indices.back().getDefiningOp<arith::AddIOp>()
                 : nullptr;
  if (sum && !matchPattern(sum.getRhs(), m_Constant()))
    sum = nullptr;
  auto shared = buffer.getDefiningOp<simt::SharedOp>();
  const bool isRemote = shared && shared.getDistributed();
  for (auto [index, stride] : llvm::drop_begin(
           llvm::zip(indices.drop_back(sum ? 1 : 0), lowered.strides), isRemote ? 1 : 0))
    address = offsetBy(address, arith::MulIOp::create(builder, loc, index, stride, noWrap));
  // Neighbours in a strided row share the first term's address, and so need no index each. That
  // address may lie outside.
  if (sum)
    for (const Value term : sum->getOperands())
      address = LLVM::GEPOp::create(
          builder, loc, address.getType(), builder.getI8Type(), address,
          ValueRange(arith::MulIOp::create(builder, loc, term, lowered.strides.back())));
  address = offsetBy(address, offset);
  return isRemote ? getInBlock(address, arith::TruncIOp::create(builder, loc, builder.getI32Type(),
                                                                indices.front()))
                  : address;
}

/// Where the start is known to be aligned only the indices count, so that LLVM can fold the test.
Value KernelLowering::lowerAlignmentTest(simt::IsAlignedRunOp test) {
  const Buffer &lowered = buffers[test.getBuffer()];
  auto slice = test.getBuffer().getDefiningOp<simt::SliceOp>();
  const int64_t elementBytes = test.getBuffer().getType().getElementBytes();
  const bool isEachAligned = !slice || (slice.getAlignment() >= test.getAlignment());
  Value bits = test.getOffset();
  if (!isEachAligned && !slice.getAligned())
    bits = arith::AddIOp::create(
        builder, loc, bits,
        LLVM::PtrToIntOp::create(builder, loc, builder.getI64Type(), lowered.start));
  for (auto [index, stride] : llvm::zip(test.getIndices(), lowered.strides))
    bits = arith::AddIOp::create(builder, loc, bits,
                                 arith::MulIOp::create(builder, loc, index, stride));
  auto isEqual = [&](Value value, int64_t expected) -> Value {
    return arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, value, constant(expected));
  };
  const Value isAligned =
      isEqual(arith::AndIOp::create(builder, loc, bits, constant(test.getAlignment() - 1)), 0);
  return test.getDense() ? arith::AndIOp::create(builder, loc, isAligned,
                                                 isEqual(lowered.strides.back(), elementBytes))
                         : isAligned;
}

std::array<Value, 2> KernelLowering::splitHalves(Value wide) {
  const Value high = arith::ShRUIOp::create(builder, loc, wide, constant(64, 128));
  return {arith::TruncIOp::create(builder, loc, builder.getI64Type(), wide),
          arith::TruncIOp::create(builder, loc, builder.getI64Type(), high)};
}

/// Moves the arithmetic that gives `value` from `guarded` to just before `branch`, as far as it can
/// run in any case. False if some must stay.
static bool hoist(Value value, Block *guarded, Operation *branch) {
  if (value.getParentBlock() != guarded)
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || !isa<arith::ConstantOp, arith::AddIOp, arith::MulIOp, LLVM::GEPOp>(op) ||
      !llvm::all_of(op->getOperands(), [&](Value each) { return hoist(each, guarded, branch); }))
    return false;
  op->moveBefore(branch);
  return true;
}

void KernelLowering::lowerAccess(simt::AccessOpInterface access) {
  const Value address = getAddress(access.getBuffer(), access.getIndices(), access.getOffset());
  // A tile's single elements each have a guard. LLVM shares nothing among their addresses while
  // those are behind the guards, and moves back what it cannot share.
  if (Block *before = access->getBlock()->getSinglePredecessor();
      before && kernel.getTile() && access.getBuffer().getType().isSlice() &&
      !isa<VectorType>(access.getAccessedType()))
    hoist(address, access->getBlock(), before->getTerminator());
  if (simt::hasMark<simt::DistinctMark>(access) && access.getAccessedType().isInteger(128)) {
    createWideStore(cast<simt::AtomicStoreOp>(*access), address);
    return builder.eraseOp(access);
  }
  const unsigned alignment = access.getAlignment();
  const simt::Memory memory = access.getBuffer().getType().getMemory();
  Value result;
  Operation *lowered =
      llvm::TypeSwitch<Operation *, Operation *>(access)
          .Case([&](simt::LoadOp op) {
            auto load = LLVM::LoadOp::create(builder, loc, op.getType(), address, alignment);
            load.setInvariant(memory == simt::Memory::input);
            return load;
          })
          .Case([&](simt::StoreOp op) {
            return LLVM::StoreOp::create(builder, loc, op.getValue(), address, alignment);
          })
          .Case([&](simt::AtomicLoadOp op) {
            return LLVM::LoadOp::create(builder, loc, op.getType(), address, alignment, false,
                                        false, false, false, op.getOrdering(),
                                        getSyncScope(op.getScope()));
          })
          .Case([&](simt::AtomicStoreOp op) {
            return LLVM::StoreOp::create(builder, loc, op.getValue(), address, alignment, false,
                                         false, false, op.getOrdering(),
                                         getSyncScope(op.getScope()));
          })
          .Case([&](simt::AtomicUpdateOp op) {
            return LLVM::AtomicRMWOp::create(builder, loc, op.getKind(), address, op.getValue(),
                                             op.getOrdering(), getSyncScope(op.getScope()),
                                             alignment);
          })
          .Case([&](simt::AtomicCasOp op) {
            LLVM::AtomicOrdering onFailure = op.getOrdering();
            if (onFailure == LLVM::AtomicOrdering::release)
              onFailure = LLVM::AtomicOrdering::monotonic;
            else if (onFailure == LLVM::AtomicOrdering::acq_rel)
              onFailure = LLVM::AtomicOrdering::acquire;
            auto exchange = LLVM::AtomicCmpXchgOp::create(
                builder, loc, address, op.getExpected(), op.getValue(), op.getOrdering(), onFailure,
                getSyncScope(op.getScope()), alignment);
            result = LLVM::ExtractValueOp::create(builder, loc, exchange, ArrayRef<int64_t>{0});
            return exchange;
          });

  // Barriers and atomics get no scopes, so they go on ordering every buffer.
  const LLVM::AliasScopeAttr own = buffers[access.getBuffer()].scope;
  // Those of an input's loads still count once a kernel that starts early has lost `invariant`.
  if ((own || memory == simt::Memory::input) && isa<simt::LoadOp, simt::StoreOp>(access)) {
    SmallVector<Attribute> others;
    for (const Value other : scoped)
      if (!simt::mayAlias(other, access.getBuffer()))
        others.push_back(buffers[other].scope);
    auto annotated = cast<LLVM::AliasAnalysisOpInterface>(lowered);
    if (own)
      annotated.setAliasScopes(builder.getArrayAttr(own));
    if (!others.empty())
      annotated.setNoAliasScopes(builder.getArrayAttr(others));
  }
  builder.replaceOp(access, result ? ValueRange(result) : ValueRange(lowered->getResults()));
}

} // namespace kernelc
