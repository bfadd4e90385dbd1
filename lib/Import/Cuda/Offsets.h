// Splits an address into a variable and an offset, before memory is resolved.
#pragma once

#include "Translator.h"

namespace kernelc::cuda {

/// The one variable from which `address` is computed, or null.
llvm::GlobalVariable *findVariable(llvm::Value *address);

/// Gives how many bytes an address is into its variable, or null if it may lead elsewhere.
class Offsets : public Translator {
public:
  explicit Offsets(llvm::Function &entry);
};

} // namespace kernelc::cuda
