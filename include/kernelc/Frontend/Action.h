// The plugin's action, which runs ahead of Clang's own code generation.
#pragma once

#include "kernelc/Pipeline/Compile.h"
#include "clang/Frontend/FrontendAction.h"

namespace kernelc {

/// The files that the plugin's arguments name.
struct ActionFiles {
  std::string output = "-";
  /// Where a check adds its unit, and the file whose units are to be finished.
  std::string units, finish;
  /// The bitcode of a CUDA file, whose functions this object is to carry.
  std::string adopt;
  /// A deferred kernel to compile, with its places.
  std::string deferred;
};

/// Tells Clang about the action and the attributes. It must precede the parsing of any file.
void registerPlugin();

class Action final : public clang::PluginASTAction {
public:
  ActionType getActionType() override { return AddBeforeMainAction; }
  bool ParseArgs(const clang::CompilerInstance &compiler,
                 const std::vector<std::string> &arguments) override;
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &compiler,
                                                        llvm::StringRef file) override;

private:
  CompileOptions options;
  /// Where a product other than the host module goes.
  ActionFiles files;
};

} // namespace kernelc
