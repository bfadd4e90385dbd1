// Tells the runtime's sanitizer of each access, barrier and fence.

#include "CPULowering.h"

#include "kc/abi.h"
#include "kernelc/Dialect/Simt/IR/Marks.h"
#include "kernelc/Dialect/Simt/IR/Target.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
namespace touch = kc::abi::touch;

namespace kernelc {

void CPULowering::reportAccess(Operation *op, Value buffer, Value address, int64_t bytes,
                               uint32_t flags, ValueRange indices) {
  auto type = cast<simt::BufferType>(buffer.getType());
  // No other thread can write to these.
  if (!kernel.getSanitized() || type.isReadOnly() || type.getMemory() == simt::Memory::local)
    return;
  if (type.getMemory() == simt::Memory::shared)
    flags |= touch::shared;
  SmallVector<Value> arguments{getThread(), getSite(op),         getName(buffer),
                               address,     constant(bytes, 32), constant(flags, 32)};
  for (const size_t axis : llvm::seq<size_t>(kc::abi::max_rank))
    arguments.push_back(axis < indices.size() ? indices[axis] : constant(-1));
  call("kc_cpu_sanitize_access", nullptr, arguments);
}

void CPULowering::reportHandOver(Operation *op, Value flag, bool releases) {
  if (!kernel.getSanitized())
    return;
  call("kc_cpu_sanitize_barrier", nullptr, {getThread(), constant(kc::abi::warp_size, 32)});
  const uint32_t flags =
      releases ? touch::writes | touch::releases : touch::reads | touch::acquires;
  SmallVector<Value> arguments{getThread(),
                               getSite(op),
                               getString("the workspace"),
                               flag,
                               constant(sizeof(uint64_t), 32),
                               constant(flags | touch::atomic, 32)};
  arguments.append(kc::abi::max_rank, constant(-1));
  call("kc_cpu_sanitize_access", nullptr, arguments);
}

static uint32_t describeOrder(LLVM::AtomicOrdering ordering, simt::Scope scope) {
  using enum LLVM::AtomicOrdering;
  return (llvm::is_contained({acquire, acq_rel, seq_cst}, ordering) ? touch::acquires : 0) |
         (llvm::is_contained({release, acq_rel, seq_cst}, ordering) ? touch::releases : 0) |
         (scope == simt::Scope::block ? touch::block_scope : 0);
}

static uint32_t describeAccess(Operation *access, const simt::MemoryRange &range) {
  return (range.reads ? touch::reads : 0) | (range.writes ? touch::writes : 0) |
         (simt::hasMark<simt::DistinctMark>(access) ? touch::distinct : 0) |
         llvm::TypeSwitch<Operation *, uint32_t>(access)
             .Case<simt::AtomicLoadOp, simt::AtomicStoreOp, simt::AtomicUpdateOp,
                   simt::AtomicCasOp>([](auto op) {
               return touch::atomic | describeOrder(op.getOrdering(), op.getScope());
             })
             .Default([](Operation *) { return 0; });
}

/// The runtime's model of Hopper reports for most of these. A `simt.store_matrix` reports each word
/// for the lane that writes it.
static bool reportsForItself(Operation *op) {
  return isa<simt::AsyncCopyOp>(op) || simt::getNeededCapabilities(op) == simt::Capability::tma;
}

void CPULowering::instrument(Operation *op) {
  if (polls.erase(op) && !isLaunchCheck)
    call("kc_cpu_poll", nullptr, getThread());
  if (!kernel.getSanitized() || isLaunchCheck)
    return;
  if (auto access = dyn_cast<simt::MemoryRangeOpInterface>(op); access && !reportsForItself(op)) {
    for (const simt::MemoryRange &range : access.getRanges())
      reportAccess(
          op, range.buffer,
          getAddress(range.buffer, range.indices, range.offset ? range.offset : constant(0)),
          range.bytes, describeAccess(op, range), range.indices);
  } else if (auto fence = dyn_cast<simt::FenceOp>(op)) {
    call("kc_cpu_sanitize_fence", nullptr,
         {getThread(), constant(describeOrder(fence.getOrdering(), fence.getScope()), 32)});
  } else if (isa<simt::BarrierOp, simt::BarrierCountOp>(op)) {
    const simt::CollectiveScope scope = cast<simt::CollectiveOpInterface>(op).getScope();
    const int lanes = scope == simt::CollectiveScope::warp    ? simt::getLanes(op)
                      : scope == simt::CollectiveScope::block ? 0
                                                              : -1;
    const OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfter(op);
    call("kc_cpu_sanitize_barrier", nullptr, {getThread(), constant(lanes, 32)});
  }
}

} // namespace kernelc
