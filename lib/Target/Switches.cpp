// The back end turns an unreachable default into `exit`, and ptxas makes the code before any exit
// wait for the products in flight.

#include "kernelc/Target/PTX.h"

#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace kernelc {

void closeSwitches(Module &module) {
  for (Function &function : module) {
    for (BasicBlock &block : function) {
      auto *choice = dyn_cast<SwitchInst>(block.getTerminator());
      if (!choice || !choice->defaultDestUnreachable() || choice->getNumCases() == 0)
        continue;
      const auto last = std::prev(choice->case_end());
      choice->getDefaultDest()->removePredecessor(&block);
      choice->setDefaultDest(last->getCaseSuccessor());
      SwitchInstProfUpdateWrapper(*choice).removeCase(last);
    }
  }
}

} // namespace kernelc
