// Diagnostics as the middle of the compiler sees them: neither Clang's nor MLIR's.
#pragma once

#include "kernelc/Support/Tag.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace kernelc {

struct Frame {
  std::string file;
  unsigned line = 0;
  unsigned column = 0;
  /// The function that contains this place.
  std::string function;
};

/// A place, then the call that led to it, and so on out to the kernel.
using CallChain = llvm::SmallVector<Frame, 2>;

/// The function that wraps each kernel. It appears in no call chain.
inline constexpr const char *entryFunctionName = "kc_thread";

struct Diagnostic {
  enum class Severity : std::uint8_t { Error, Warning, Remark };
  struct Note {
    std::string message;
    CallChain where;
  };

  Severity severity = Severity::Error;
  /// Without its tag.
  std::string message;
  CallChain where;
  std::vector<Note> notes;
  std::optional<Tag> tag = {};
  /// For [kc-unproved]: why, in a few words that a summary can show in place of the message.
  std::string reason = {};
  /// For a remark: whether it says that a line with `kernelc-ignore` is taken to be harmless.
  bool isAboutIgnoring = false;
  /// For a [kc-race]: whether it is in a shared array.
  bool concernsSharedMemory = false;
};

/// What the front end knows about the source, and where diagnostics go.
class SourceContext {
public:
  virtual ~SourceContext() = default;

  virtual void report(const Diagnostic &diagnostic) = 0;
  /// Whether `file` is a system header or one of ours, so that its caller is to blame.
  virtual bool isLibraryFile(llvm::StringRef file) = 0;
  /// The text between the parentheses of the call at `place`; empty if there is none.
  virtual std::string getCallArguments(const Frame &place) = 0;
};

} // namespace kernelc
