// The text of the user's files.
#pragma once

#include "Verdict.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MemoryBuffer.h"

namespace kernelc::cuda {

class Lines {
public:
  /// Without its end. Empty if there is no such line.
  llvm::StringRef get(llvm::StringRef file, unsigned line);
  /// The number of characters before `place` in its line, as opposed to bytes.
  size_t countCharactersBefore(const Frame &place);
  /// Whether the line ends in the comment `kernelc-ignore`, or follows one that holds only that.
  bool isIgnored(const Frame &place);

private:
  struct File {
    std::unique_ptr<llvm::MemoryBuffer> text;
    llvm::SmallVector<llvm::StringRef, 0> lines;
  };
  llvm::StringMap<File> files;
};

/// Gathers what is said of one kernel, at the user's own lines.
class Collector : public SourceContext {
public:
  explicit Collector(llvm::ArrayRef<std::string> userFiles) : userFiles(userFiles) {}

  void report(const Diagnostic &diagnostic) override;
  bool isLibraryFile(llvm::StringRef file) override;
  std::string getCallArguments(const Frame &) override { return ""; }

  Verdict verdict;
  Lines lines;

private:
  /// Appends `text` at the innermost of the user's places, and then the calls that led there.
  void addChain(std::vector<Remark> &remarks, const std::string &text, const CallChain &chain);

  llvm::ArrayRef<std::string> userFiles;
  llvm::StringMap<bool> libraryFiles;
};

} // namespace kernelc::cuda
