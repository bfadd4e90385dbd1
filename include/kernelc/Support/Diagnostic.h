// Diagnostics as the middle of the compiler sees them: neither Clang's nor MLIR's.
#pragma once

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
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
  /// Ends in its tag, such as "[kc-race]".
  std::string message;
  CallChain where;
  std::vector<Note> notes;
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
