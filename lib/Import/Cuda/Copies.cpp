// `cp.async` becomes an unordered load and store, and two counters say when those are over.
#include "Machine.h"
#include "kc/device/markers.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using kc::detail::CopyCounter;
using kernelc::import::Marker;

namespace kernelc::cuda {

static Value *getCounter(IRBuilderBase &builder, CopyCounter which) {
  return import::createMarker(
      builder, Marker::counter, builder.getPtrTy(),
      {builder.getInt64(0), builder.getInt32(static_cast<uint32_t>(which))});
}

void Machine::startCopy(Value *target, Value *source, unsigned bytes, Value *isRead) {
  // So that the counters exist even if no group is ever committed.
  getCounter(*this, CopyCounter::committed);
  Type *type = getIntNTy(8 * bytes);
  auto read = [&] {
    LoadInst *half = load(type, source);
    half->setAlignment(Align(bytes));
    half->setAtomic(AtomicOrdering::Unordered);
  };
  isRead ? when(isRead, read) : read();
  CreateAlignedStore(unknown(type), target, Align(bytes))->setAtomic(AtomicOrdering::Unordered);
}

void Machine::startBulkCopy(Value *target, Value *source, Value *bytes) {
  constexpr unsigned unit = 16;
  const DebugLoc loc = getCurrentDebugLocation();
  Value *units = CreateUDiv(bytes, getInt32(unit));
  when(CreateIsNotNull(units), [&] {
    auto [body, index] = SplitBlockAndInsertSimpleForLoop(units, GetInsertPoint());
    SetInsertPoint(body);
    SetCurrentDebugLocation(loc);
    startCopy(CreateGEP(getInt128Ty(), target, index), CreateGEP(getInt128Ty(), source, index),
              unit, nullptr);
  });
}

Value *Machine::commitCopies() {
  Value *committed = getCounter(*this, CopyCounter::committed);
  Value *groups = CreateNSWAdd(CreateLoad(getInt64Ty(), committed), getInt64(1));
  CreateStore(groups, committed);
  return groups;
}

void Machine::completeCopies(Value *groups) {
  CreateStore(groups, getCounter(*this, CopyCounter::completed));
}

void Machine::waitForCopies(Value *pending) {
  subject.waitsForGroups = true;
  Value *committed = CreateLoad(getInt64Ty(), getCounter(*this, CopyCounter::committed));
  completeCopies(CreateNSWSub(committed, CreateZExt(pending, getInt64Ty())));
}

void straightenPipelineWaits(import::Importer &importer) {
  for (Function &function : importer.module) {
    if (function.isDeclaration() || !function.getName().contains("13consumer_waitEv"))
      continue;
    const std::string name = demangle(function.getName());
    auto *branch = dyn_cast<BranchInst>(function.front().getTerminator());
    if (!StringRef(name).starts_with("cuda::") ||
        !StringRef(name).ends_with("thread_scope)10>::consumer_wait()") || !branch ||
        !branch->isConditional())
      continue;
    IRBuilder<> builder(branch);
    importer.createCheck(builder, builder.CreateNot(branch->getCondition()),
                         kc::abi::Fault::divergence, "the pipeline has a batch left for this wait");
    branch->setCondition(builder.getFalse());
  }
}

} // namespace kernelc::cuda
