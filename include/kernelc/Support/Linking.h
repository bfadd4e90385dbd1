// How an object carries kernels that call into other files, and the functions that they may call.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace kernelc {

/// It is followed by one of the marks, a size in 8 bytes, and a unit's bitcode. The linker chooses
/// the objects, and so what it writes holds just the units of the program.
inline constexpr llvm::StringLiteral unitMagic = "\177kernelc unit\177", unfinishedMark = "!",
                                     finishedMark = ".";

/// An object with unfinished kernels refers to this, so that only `kernelc link` can link it.
inline constexpr llvm::StringLiteral linkGuard = "kernels_that_call_other_files_need_kernelc_link";

/// Inline PTX that starts with this stands for a call of the CUDA function whose name follows.
inline constexpr llvm::StringLiteral cudaCallPrefix = "kc.call ";

/// In the bitcode of a CUDA file, this metadata lists the files that are the user's own.
inline constexpr llvm::StringLiteral userFilesName = "kernelc.user_files";

} // namespace kernelc
