#include "Veils.h"

#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace kernelc::import {

Veils::~Veils() {
  for (Function *unknown : unknowns) {
    for (User *user : make_early_inc_range(unknown->users())) {
      user->replaceAllUsesWith(user->getOperand(0));
      cast<Instruction>(user)->eraseFromParent();
    }
    unknown->eraseFromParent();
  }
}

CallInst *Veils::createVeil(Value *value, BasicBlock::iterator place) {
  Type *type = value->getType();
  FunctionCallee unknown = module.getOrInsertFunction(
      ("kc.veil." + Twine(type->getIntegerBitWidth())).str(), type, type);
  unknowns.insert(cast<Function>(unknown.getCallee()));
  return CallInst::Create(unknown, value, "", place);
}

void Veils::hideOperand(Use &operand) {
  operand = createVeil(operand, cast<Instruction>(operand.getUser())->getIterator());
}

void Veils::hideResult(Instruction &instruction) {
  CallInst *veil = createVeil(&instruction, std::next(instruction.getIterator()));
  instruction.replaceUsesWithIf(veil, [&](Use &use) { return use.getUser() != veil; });
}

void Veils::hideLoopExits(const LoopInfo &loops, const Loop *kept) {
  for (const Loop *loop : loops.getLoopsInPreorder()) {
    SmallVector<BasicBlock *> exiting;
    loop->getExitingBlocks(exiting);
    for (BasicBlock *block : exiting)
      if (auto *branch = dyn_cast<BranchInst>(block->getTerminator());
          branch && !(kept && kept->contains(block) && kept->isLoopExiting(block)))
        hideOperand(branch->getOperandUse(0));
  }
}

} // namespace kernelc::import
