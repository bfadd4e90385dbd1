// Generates LLVM IR for the kernels, apart from the host's.
#pragma once

#include "kernelc/Frontend/Kernels.h"
#include "clang/Frontend/CompilerInstance.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace kernelc {

/// What Clang's parser handed to its consumers, to be replayed for a second code generator.
struct ParserEvent {
  enum class Kind : std::uint8_t { TopLevel, InlineFunction, StaticMember, Tag };
  Kind kind;
  clang::Decl *decl;
};

/// The result does not depend on the user's optimisation or instrumentation flags. Fills in each
/// kernel's function, symbol and argument pieces. Null after an error.
std::unique_ptr<llvm::Module> extractKernels(clang::CompilerInstance &compiler,
                                             const std::vector<ParserEvent> &events,
                                             llvm::MutableArrayRef<Kernel> kernels,
                                             bool withVariables, llvm::LLVMContext &context);

} // namespace kernelc
