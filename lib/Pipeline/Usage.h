// What each form of a kernel takes of a GPU, for `--report` and for warnings about speed.
#pragma once

#include "kernelc/Dialect/Simt/IR/Simt.h"
#include "kernelc/Support/Architecture.h"
#include "kernelc/Support/Diagnostic.h"
#include "kernelc/Target/Descriptors.h"

namespace kernelc {

class FormUsage {
public:
  explicit FormUsage(simt::KernelOp form);

  /// Adds what `ptxas -v` has said of this form.
  void readLog(llvm::StringRef log);

  /// Gives the form's entry what `print` says of it.
  void addReport(llvm::MutableArrayRef<std::vector<EntryInfo>> entries) const;

  // For both, the forms of a kernel are neighbours, fastest first.

  /// Of what the passes found slow, and of spills and serialised products in the fastest forms.
  static void warn(SourceContext &sources, llvm::ArrayRef<FormUsage> forms,
                   Architecture architecture);
  static void print(llvm::raw_ostream &out, llvm::ArrayRef<FormUsage> forms,
                    Architecture architecture);

private:
  std::string describe() const;

  std::string symbol, kernel;
  bool isFastest;
  Frame place;
  std::string form;
  std::optional<int64_t> threads;
  int64_t sharedBytes;
  std::vector<std::string> notes;
  std::vector<std::pair<CallChain, std::string>> warnings;
  bool isTiled;
  unsigned registerLimit;

  std::optional<unsigned> registers;
  unsigned spilledBytes = 0;
  /// Why ptxas makes each `wgmma` wait for the one before.
  std::string serialized;
};

} // namespace kernelc
