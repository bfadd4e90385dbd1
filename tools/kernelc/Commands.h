// The commands. Each returns kernelc's exit status, or an error that is yet to be reported.
#pragma once

#include "Options.h"

namespace kernelc {

enum ExitStatus { ExitFine = 0, ExitRejected = 1, ExitUsage = 2 };

llvm::Expected<int> run(const Options &options);
llvm::Expected<int> build(const Options &options);
llvm::Expected<int> check(const Options &options);
llvm::Expected<int> doctor(const Options &options);

} // namespace kernelc
