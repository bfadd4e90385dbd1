// The callables of maps, reductions and scans must not modify what they capture. Only before the
// library's function is inlined into its caller can such a variable be told from their own.
#pragma once

#include "Importer.h"

namespace kernelc::import {

/// Whether `function`, in which nothing is inlined yet, applies a callable to a tile's elements.
bool appliesCallable(llvm::Function &function);

/// For such a function, once the callable is inlined into it.
void rejectCapturedWrites(Importer &importer, llvm::Function &function);

} // namespace kernelc::import
