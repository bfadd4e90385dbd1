// The host's values that a witness may choose, since the program takes them from outside.
#pragma once

#include "llvm/IR/Value.h"

namespace kernelc::cuda {

/// Whether `value` is a parameter of a function that nothing calls or a part of one, or a number
/// that the program has parsed from text, such as its command line, and not limited since.
bool isFree(llvm::Value *value);

} // namespace kernelc::cuda
