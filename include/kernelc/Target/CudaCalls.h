// The calls that `kc::unsafe_call` makes.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace kernelc {

/// Turns each piece of inline PTX that stands for a call into that call, and adds the callee from
/// `files`, which are the bitcode of CUDA files.
llvm::Error linkCudaCalls(llvm::Module &module, llvm::ArrayRef<std::string> files);

} // namespace kernelc
