// A branch to a trap is one more exit from every loop around it. As a check, it is none.

#include "Importer.h"

#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LowerSwitch.h"

using namespace llvm;

namespace kernelc::import {

/// The trap, if `block` does nothing else.
static CallInst *getLoneTrap(BasicBlock &block) {
  CallInst *trap = asMarker(&block.front(), Marker::check);
  const bool isLone =
      trap && trap->getNextNode() == block.getTerminator() && getConstantArgument(*trap, 0) == 0;
  return isLone ? trap : nullptr;
}

/// Lets `doomed`, which has one predecessor, rejoin that block's other successor. Since it traps
/// first, the values that it hands over do not matter.
static void rejoin(BasicBlock &doomed, BranchInst &branch) {
  const bool whenTrue = branch.getSuccessor(0) == &doomed;
  BasicBlock *other = branch.getSuccessor(whenTrue ? 1 : 0);
  BasicBlock *from = branch.getParent();
  IRBuilder<> builder(&branch);
  if (CallInst *trap = getLoneTrap(doomed)) {
    Value *condition = branch.getCondition();
    trap->setArgOperand(0, whenTrue ? builder.CreateNot(condition) : condition);
    trap->moveBefore(branch.getIterator());
    ReplaceInstWithInst(&branch, BranchInst::Create(other));
    doomed.eraseFromParent();
    return;
  }
  // A block of its own keeps a loop's back edge and exits single.
  BasicBlock *join = SplitBlockPredecessors(other, from, ".join");
  ReplaceInstWithInst(doomed.getTerminator(), BranchInst::Create(join));
}

/// A conditional branch to `block`, if there is one.
static Instruction *findTest(BasicBlock &block) {
  for (BasicBlock *from : predecessors(&block))
    if (!from->getSingleSuccessor())
      return from->getTerminator();
  return nullptr;
}

void foldTraps(Importer &importer, Function &entry) {
  importer.runPass(LowerSwitchPass(), entry);
  simplify(importer, entry);

  SmallVector<BasicBlock *> worklist;
  for (BasicBlock &block : entry)
    if (isa<UnreachableInst>(block.getTerminator()))
      worklist.push_back(&block);

  while (!worklist.empty()) {
    BasicBlock *doomed = worklist.pop_back_val();
    BasicBlock *from = doomed->getSinglePredecessor();
    if (from && from->getSingleSuccessor()) {
      MergeBlockIntoPredecessor(doomed);
      worklist.push_back(from);
    } else if (from) {
      FoldSingleEntryPHINodes(doomed);
      rejoin(*doomed, *cast<BranchInst>(from->getTerminator()));
    } else if (Instruction *branch = getLoneTrap(*doomed) ? findTest(*doomed) : nullptr) {
      // `assert(a && b)`: each test gets its own copy.
      ValueToValueMapTy map;
      BasicBlock *copy = CloneBasicBlock(doomed, map, "", &entry);
      branch->setSuccessor(branch->getSuccessor(0) == doomed ? 0 : 1, copy);
      worklist.append({doomed, copy});
    } else {
      ReplaceInstWithInst(doomed->getTerminator(), ReturnInst::Create(entry.getContext()));
    }
  }
  simplify(importer, entry);
}

} // namespace kernelc::import
