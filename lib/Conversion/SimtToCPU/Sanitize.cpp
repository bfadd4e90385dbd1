// Tells the runtime's sanitizer of each access, barrier and fence.

#include "CPULowering.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
namespace touch = kc::abi::touch;

namespace kernelc {

void CPULowering::reportAccess(Operation *op, Value buffer, Value address, int64_t bytes,
                               uint32_t flags, ValueRange indices) {
  auto type = cast<simt::BufferType>(buffer.getType());
  // No other thread can write to these.
  if (!kernel->hasAttr(simt::sanitizedAttrName) || type.isReadOnly() ||
      type.getMemory() == simt::Memory::local)
    return;
  if (type.getMemory() == simt::Memory::shared)
    flags |= touch::shared;
  SmallVector<Value> arguments{
      getThread(),
      getSite(op),
      getString(buffer.getDefiningOp<simt::BufferOpInterface>().getSourceName()),
      address,
      constant(bytes, 32),
      constant(flags, 32)};
  for (const size_t axis : llvm::seq<size_t>(kc::abi::max_rank))
    arguments.push_back(axis < indices.size() ? indices[axis] : constant(-1));
  call("kc_cpu_sanitize_access", nullptr, arguments);
}

static uint32_t describeOrder(LLVM::AtomicOrdering ordering, simt::Scope scope) {
  using enum LLVM::AtomicOrdering;
  return (llvm::is_contained({acquire, acq_rel, seq_cst}, ordering) ? touch::acquires : 0) |
         (llvm::is_contained({release, acq_rel, seq_cst}, ordering) ? touch::releases : 0) |
         (scope == simt::Scope::block ? touch::block_scope : 0);
}

static uint32_t describeAccess(Operation *access) {
  auto atomic = [](auto op) {
    return touch::atomic | describeOrder(op.getOrdering(), op.getScope());
  };
  return llvm::TypeSwitch<Operation *, uint32_t>(access)
      .Case([](simt::LoadOp) { return touch::reads; })
      .Case([](simt::StoreOp) { return touch::writes; })
      .Case([&](simt::AtomicLoadOp op) { return touch::reads | atomic(op); })
      .Case([&](simt::AtomicStoreOp op) { return touch::writes | atomic(op); })
      .Case<simt::AtomicUpdateOp, simt::AtomicCasOp>(
          [&](auto op) { return touch::reads | touch::writes | atomic(op); })
      .Default([](Operation *) { return 0; }); // Its lowering reports for it.
}

void CPULowering::instrument(Operation *op) {
  if (op->hasAttr(pollAttrName) && !isLaunchCheck)
    call("kc_cpu_poll", nullptr, getThread());
  if (!kernel->hasAttr(simt::sanitizedAttrName) || isLaunchCheck)
    return;
  if (const uint32_t flags = describeAccess(op)) {
    auto access = cast<simt::AccessOpInterface>(op);
    reportAccess(op, access.getBuffer(),
                 getAddress(access.getBuffer(), access.getIndices(), access.getOffset()),
                 simt::getStoredBytes(access.getAccessedType()), flags, access.getIndices());
  } else if (auto fence = dyn_cast<simt::FenceOp>(op)) {
    call("kc_cpu_sanitize_fence", nullptr,
         {getThread(), constant(describeOrder(fence.getOrdering(), fence.getScope()), 32)});
  } else if (isa<simt::BarrierOp, simt::BarrierCountOp, simt::ClusterBarrierOp,
                 simt::WarpBarrierOp>(op)) {
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfter(op);
    call("kc_cpu_sanitize_barrier", nullptr,
         {getThread(), constant(isa<simt::WarpBarrierOp>(op) ? 0 : 1, 32)});
  }
}

} // namespace kernelc
