// Runs other programs, and cleans up after them even when interrupted.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace kernelc {

struct Outcome {
  /// As a shell gives it: 128 plus the signal, if one ended the process.
  int status;
  int signal;
};

/// From now on, a signal that asks kernelc to end goes to its child instead.
void deferTermination();

/// Ends kernelc by the signal that was deferred, if there was one.
void finishTermination();

enum class Output { ToStdout, ToStderr };

/// Runs `command` with kernelc's standard streams, and waits for it. Once a signal has been
/// deferred, starts nothing.
llvm::Expected<Outcome> execute(llvm::ArrayRef<std::string> command,
                                Output output = Output::ToStdout);

/// An error if a signal ended `tool`, which then may have said nothing itself.
llvm::Error checkForCrash(const Outcome &outcome, llvm::StringRef tool);

/// Runs `command` and returns what it printed, which is the error's message if it fails.
llvm::Expected<std::string> capture(llvm::ArrayRef<std::string> command);

} // namespace kernelc
