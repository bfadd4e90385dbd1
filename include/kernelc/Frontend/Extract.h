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

/// The events so far. Generating code may read more declarations from a precompiled header.
struct ParserLog {
  std::vector<ParserEvent> events;
  /// While it is set, it hears of each new event.
  llvm::function_ref<void(ParserEvent)> listener;

  void add(ParserEvent::Kind kind, clang::Decl *decl) {
    events.push_back({kind, decl});
    if (listener)
      listener(events.back());
  }
};

/// The result does not depend on the user's optimisation or instrumentation flags. Fills in each
/// kernel's function, symbol and argument pieces. Null after an error.
std::unique_ptr<llvm::Module> extractKernels(clang::CompilerInstance &compiler, ParserLog &log,
                                             llvm::MutableArrayRef<Kernel> kernels,
                                             bool withVariables, llvm::LLVMContext &context);

} // namespace kernelc
