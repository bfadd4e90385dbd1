// Programs keep what they know of their GPUs in a record, which a function fills in once and then
// lends out as a constant.
#pragma once

#include "llvm/IR/Module.h"

namespace kernelc::cuda {

/// Marks the functions that give a reference or a pointer to a constant. Needs full debug
/// information.
void markConstantResults(llvm::Module &host);

/// Where a field of such a record only ever holds 0 or one constant, such as the warp size, makes
/// each read of it a branch between those. Variables must have become plain values.
void foldRecordFields(llvm::Module &host);

} // namespace kernelc::cuda
