// The host code of a project's other files, where it launches this file's kernels.
#pragma once

#include "Settings.h"
#include "Verdict.h"

namespace kernelc::cuda {

/// Links into `host`, which is the unit's, each file of the project that names and calls a function
/// on the way to a launch. Those are then all its callers. So it does with the files that compute
/// sizes for them. Gives a warning for each such file that does not compile.
std::vector<Message> linkCallers(llvm::Module &host, const Unit &unit, const Settings &settings);

/// A kernel without a launch is checked for any. If a file of the project asks the driver for it by
/// name, it does have launches, so its shape and arguments are lost and not free.
void loseLaunchesByName(Program &program, const Settings &settings);

} // namespace kernelc::cuda
