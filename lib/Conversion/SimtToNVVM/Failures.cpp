// What a thread does when one of its checks fails.

#include "GPULowering.h"

#include "kc/abi.h"
#include "mlir/Analysis/CFGLoopInfo.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace kernelc {

/// Inline, since a call anywhere in a kernel constrains ptxas everywhere in it. The first thread to
/// fail fills the record. In `ending`, `%waits` holds for the others: a trap of their own could cut
/// it short.
void GPULowering::createReport(Value site, Value index, Value extent, StringRef ending) {
  auto zeroed = [&](StringRef name) {
    return getGlobal(name, 8, 8, globalSpace, [&](LLVM::GlobalOp global) {
      global.setLinkage(LLVM::Linkage::External);
      global.setValueAttr(builder.getStringAttr(std::string(8, '\0')));
    });
  };
  static_assert(offsetof(kc::abi::FaultRecord, index) == 8 &&
                offsetof(kc::abi::FaultRecord, extent) == 16);
  constexpr StringLiteral report = R"({
	.reg .pred %waits, %mine;
	.reg .b32 %taken;
	.reg .b64 %record;
	ld.global.u64 %record, [$0];
	atom.global.exch.b32 %taken, [$1], 1;
	setp.ne.u32 %waits, %taken, 0;
	setp.ne.and.u64 %mine, %record, 0, !%waits;
	@%mine st.global.u64 [%record+8], $3;
	@%mine st.global.u64 [%record+16], $4;
	@%mine st.global.u32 [%record], $2;
	fence.sc.sys;
	)";
  createAssembly(nullptr, (report + ending + "\n\t}").str(), "l,l,r,l,l,~{memory}",
                 {zeroed(kc::abi::fault_record_symbol), zeroed("kc_fault_taken"),
                  arith::AddIOp::create(builder, loc, site, constant(1, 32)), index, extent});
}

void GPULowering::createFailure(Value site, Value index, Value extent) {
  createReport(site, index, extent, "@!%waits trap;\nwait:\n\tnanosleep.u32 1000;\n\tbra wait;");
  LLVM::UnreachableOp::create(builder, loc);
}

/// `brkpt` is the same machine instruction as `trap`, but ptxas does not count it as an exit.
void GPULowering::createFailureInPlace(Value site, Value index, Value extent) {
  createReport(site, index, extent, "@%waits nanosleep.u32 1000000;\n\tbrkpt;");
}

/// Whether the fence in a report keeps `access` from running ahead of a check.
static bool staysBehindFence(simt::AccessOpInterface access) {
  const simt::BufferType type = access.getBuffer().getType();
  return type.getMemory() == simt::Memory::shared || (type.isSlice() && !type.isReadOnly());
}

/// ptxas takes a loop for a spin lock if an exit depends on an atomic, and then lets its lanes
/// drift apart. So a check after an atomic must not be an exit. That is legal only if nothing that
/// the check guards can run ahead of it.
DenseSet<Operation *> GPULowering::findChecksInPlace() {
  Region &body = function.getBody();
  SmallVector<Operation *> atomics, loose;
  for (simt::AccessOpInterface access : body.getOps<simt::AccessOpInterface>()) {
    if (isa<simt::AtomicUpdateOp, simt::AtomicCasOp, simt::AtomicLoadOp>(access) &&
        !access->use_empty())
      atomics.push_back(access);
    if (!staysBehindFence(access))
      loose.push_back(access);
  }
  if (atomics.empty() || body.hasOneBlock())
    return {};
  const DominanceInfo dominance;
  const CFGLoopInfo loops(dominance.getDomTree(&body));
  DenseSet<Operation *> checks;
  for (const simt::CheckOp check : body.getOps<simt::CheckOp>()) {
    const CFGLoop *loop = loops.getLoopFor(check->getBlock());
    auto precedes = [&](Operation *atomic) {
      return loop->getOutermostLoop()->contains(atomic->getBlock()) &&
             dominance.dominates(atomic, check.operator->());
    };
    auto follows = [&](Operation *access) {
      return dominance.dominates(check.operator->(), access);
    };
    if (loop && llvm::any_of(atomics, precedes) && llvm::none_of(loose, follows))
      checks.insert(check);
  }
  return checks;
}

} // namespace kernelc
