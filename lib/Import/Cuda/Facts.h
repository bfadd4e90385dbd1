// What the host's branches say at a launch.
#pragma once

#include "llvm/ADT/MapVector.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"

namespace kernelc::cuda {

/// That an integer or a condition equals a constant, or does not.
struct Fact {
  llvm::Value *tested;
  llvm::ConstantInt *constant;
  bool isEqual = true;
};

class Facts {
public:
  explicit Facts(const llvm::DominatorTree &dominators) : dominators(dominators) {}

  /// Adds what holds whenever `block` runs.
  void addBlock(llvm::BasicBlock *block);
  /// Adds what holds whenever control passes from `from` straight to `to`.
  void addEdge(llvm::BasicBlock *from, llvm::BasicBlock *to);
  void addEquality(llvm::Value *tested, llvm::ConstantInt *constant);

  /// If `value` is known to be one of a few constants, those.
  llvm::ArrayRef<llvm::ConstantInt *> getOptions(llvm::Value *value) const;
  llvm::ArrayRef<Fact> getAll() const { return facts; }
  const auto &getAllOptions() const { return options; }
  /// Whether `value` is a power of two or 0, by how it is computed or by a test.
  bool showPowerOfTwo(llvm::Value *value) const;

private:
  void addBranch(llvm::BasicBlock *from, llvm::function_ref<bool(llvm::BasicBlock *)> isTaken);
  void addOptions(llvm::BasicBlock *block);

  const llvm::DominatorTree &dominators;
  llvm::SmallVector<Fact> facts;
  llvm::SmallPtrSet<llvm::BasicBlock *, 16> blocks;
  llvm::SmallPtrSet<llvm::Value *, 4> powers;
  llvm::MapVector<llvm::Value *, llvm::SmallVector<llvm::ConstantInt *>> options;
};

/// If `value` is `n & (n - 1)`, that `n`.
llvm::Value *matchPowerTest(llvm::Value *value);

/// If `value` is the least power of two above some number, as ORs of its shifts give it, that
/// number.
llvm::Value *matchRoundingUp(llvm::Value *value);

} // namespace kernelc::cuda
