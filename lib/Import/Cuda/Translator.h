// Builds a second value beside each of those that go into a value, through its phis and selects.
#pragma once

#include "llvm/IR/IRBuilder.h"

#include <functional>

namespace kernelc::cuda {

class Translator {
public:
  /// Translates what is neither a phi nor a select, with a builder that stands after it. It may
  /// call the translator again, and gives null if it fails.
  using Step = std::function<llvm::Value *(llvm::IRBuilderBase &, llvm::Value *)>;

  Translator(llvm::Function &function, llvm::Type *type, Step step)
      : function(function), type(type), step(std::move(step)) {}

  /// Null if a step has failed, which leaves the function broken.
  llvm::Value *operator()(llvm::Value *value);

private:
  llvm::Function &function;
  llvm::Type *type;
  Step step;
  llvm::DenseMap<llvm::Value *, llvm::Value *> made;
};

} // namespace kernelc::cuda
