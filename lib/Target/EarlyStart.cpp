// A kernel that starts early has inputs that are constant only from its wait on. LLVM may optimise
// with that knowledge, but ptxas must not have it: it moves `ld.global.nc` ahead of the wait.

#include "kernelc/Target/PTX.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsNVPTX.h"

using namespace llvm;

namespace kernelc {

static void keepLoadsBehindWait(Function &function) {
  SmallVector<Instruction *> waits, loads;
  for (Instruction &instruction : instructions(function)) {
    const auto *call = dyn_cast<IntrinsicInst>(&instruction);
    if (call && call->getIntrinsicID() == Intrinsic::nvvm_griddepcontrol_wait)
      waits.push_back(&instruction);
    else if (instruction.hasMetadata(LLVMContext::MD_invariant_load))
      loads.push_back(&instruction);
  }
  if (waits.empty())
    return;
  SmallPtrSet<BasicBlock *, 16> ahead;
  for (Instruction *wait : waits)
    for (BasicBlock *previous : predecessors(wait->getParent()))
      ahead.insert_range(inverse_depth_first(previous));
  auto mayPrecedeWait = [&](Instruction *load) {
    return ahead.contains(load->getParent()) || any_of(waits, [&](const Instruction *wait) {
             return load->getParent() == wait->getParent() && load->comesBefore(wait);
           });
  };
  if (any_of(loads, mayPrecedeWait))
    waits.front()->clone()->insertBefore(function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  for (Instruction *load : loads)
    load->setMetadata(LLVMContext::MD_invariant_load, nullptr);
}

void keepLoadsBehindWaits(Module &module) {
  for (Function &function : module)
    keepLoadsBehindWait(function);
}

} // namespace kernelc
