// The plugin's action, which runs ahead of Clang's own code generation.
#pragma once

#include "kernelc/Pipeline/Compile.h"
#include "clang/Frontend/FrontendAction.h"

namespace kernelc {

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
  std::string output = "-";
};

} // namespace kernelc
