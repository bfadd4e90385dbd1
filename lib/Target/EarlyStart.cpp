// A kernel that starts early has inputs that are constant only from its wait on. LLVM may optimise
// with that knowledge, since their addresses pass through the wait. But ptxas must not have it: it
// moves `ld.global.nc` ahead of the wait.

#include "kernelc/Support/KernelInfo.h"
#include "kernelc/Target/PTX.h"

#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace kernelc {

void keepLoadsBehindWaits(Module &module) {
  for (Function &function : module)
    if (function.hasFnAttribute(startsEarlyAttribute))
      for (Instruction &instruction : instructions(function))
        instruction.setMetadata(LLVMContext::MD_invariant_load, nullptr);
}

} // namespace kernelc
