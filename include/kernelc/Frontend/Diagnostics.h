// Reports through Clang's engine.
#pragma once

#include "kernelc/Support/Diagnostic.h"
#include "clang/AST/ASTContext.h"
#include "llvm/ADT/StringSet.h"

namespace kernelc {

clang::DiagnosticBuilder report(clang::DiagnosticsEngine &engine,
                                clang::DiagnosticsEngine::Level level, clang::SourceLocation loc,
                                const llvm::Twine &message);

inline clang::DiagnosticBuilder reportError(const clang::ASTContext &ast, clang::SourceLocation loc,
                                            Tag tag, const llvm::Twine &message) {
  return report(ast.getDiagnostics(), clang::DiagnosticsEngine::Error, loc,
                appendTag(message, tag));
}

/// For an error that is not about the user's code, and so has no tag.
inline clang::DiagnosticBuilder reportError(const clang::ASTContext &ast, clang::SourceLocation loc,
                                            const llvm::Twine &message) {
  return report(ast.getDiagnostics(), clang::DiagnosticsEngine::Error, loc, message);
}

inline clang::DiagnosticBuilder reportNote(const clang::ASTContext &ast, clang::SourceLocation loc,
                                           const llvm::Twine &message) {
  return report(ast.getDiagnostics(), clang::DiagnosticsEngine::Note, loc, message);
}

/// Maps the files, lines and columns of debug information back to Clang's locations.
class ClangSources final : public SourceContext {
public:
  explicit ClangSources(const clang::ASTContext &ast);
  /// For code that was compiled earlier. Its files are read as they are needed.
  ClangSources(clang::ASTContext &ast, llvm::StringSet<> libraryFiles);

  void report(const Diagnostic &diagnostic) override;
  bool isLibraryFile(llvm::StringRef file) override;
  std::string getCallArguments(const Frame &place) override;

private:
  clang::SourceLocation getLocation(const Frame &frame) const;
  /// The first frame of `chain` that is the user's.
  size_t getBlamedFrame(const CallChain &chain);
  void reportAt(clang::DiagnosticsEngine::Level level, const Frame &frame,
                const llvm::Twine &message);
  void reportChain(clang::DiagnosticsEngine::Level level, const CallChain &chain,
                   llvm::StringRef message);

  const clang::ASTContext &ast;
  /// Only for code that was compiled earlier.
  clang::SourceManager *loader = nullptr;
  llvm::StringSet<> libraryFiles;
  llvm::StringMap<clang::FileID> files;
  /// The folder of our own headers.
  std::string ownHeaders;
  /// Each instantiation of a template would repeat its errors.
  llvm::StringSet<> reported;
};

} // namespace kernelc
