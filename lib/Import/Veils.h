// LLVM's inliner and unroller fold what they copy, and cannot be told what not to conclude. So
// meanwhile, values pass through calls of an unknown function.
#pragma once

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"

namespace kernelc::import {

/// Takes all its veils away again when it ends, and their copies too. Only integers can be veiled.
class Veils {
public:
  explicit Veils(llvm::Module &module) : module(module) {}
  Veils(const Veils &) = delete;
  ~Veils();

  void hideOperand(llvm::Use &operand);
  void hideResult(llvm::Instruction &instruction);
  /// LLVM would fold a check after a loop by the test that ended the loop. But a loop without
  /// effects is deleted later, even one that never ends. Leaves alone the tests of `kept`.
  void hideLoopExits(const llvm::LoopInfo &loops, const llvm::Loop *kept = nullptr);

private:
  llvm::CallInst *createVeil(llvm::Value *value, llvm::BasicBlock::iterator place);

  llvm::Module &module;
  llvm::SmallSetVector<llvm::Function *, 4> unknowns;
};

} // namespace kernelc::import
