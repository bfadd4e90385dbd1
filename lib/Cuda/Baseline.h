// The findings that a project already has, in a file that its users commit. docs/cuda.md gives the
// format.
#pragma once

#include "Sources.h"

#include "llvm/Support/Error.h"

#include <map>
#include <set>

namespace kernelc::cuda {

class Baseline {
public:
  /// Unless it `mustExist`, a missing file is an empty baseline.
  static llvm::Expected<Baseline> read(llvm::StringRef path, bool mustExist);

  /// Notes that this run has the finding, and tells whether the file has it too.
  bool note(const Verdict &verdict, const Message &message, Lines &lines);
  /// Notes that this run has checked the kernel, so that `write` drops what is no longer found in
  /// it.
  void noteChecked(const Verdict &verdict);
  /// Keeps what the file says of the kernels that this run has not checked.
  llvm::Error write() const;

private:
  /// Has no line number, so that edits elsewhere do not change it.
  struct Finding {
    std::string file, kernel, tag, code;

    auto operator<=>(const Finding &) const = default;
  };

  std::string makeRelative(llvm::StringRef file) const;

  std::string path;
  /// How many lines of the kernel look the same and have the finding.
  std::map<Finding, size_t> known;
  /// Those lines, in this run.
  std::map<Finding, std::vector<std::pair<std::string, unsigned>>> found;
  std::set<std::pair<std::string, std::string>> checked;
};

} // namespace kernelc::cuda
