// Runs the `kernelc` command.
#pragma once

#include "Files.h"

#include <thread>
#include <vector>

namespace kc::detail {

/// `KC_COMPILER`, else `preferred`, else the `kernelc` on `PATH`. Empty if there is none.
Path find_compiler(const Path &preferred);

/// Runs `command` in `folder`, and waits for it. Whatever it prints goes to the file `log`, which
/// must exist. Gives the exit status, which is negative if there is none.
int run_logged(const std::vector<std::string> &command, const std::vector<std::string> &environment,
               const Path &folder, const Path &log);

/// While it exists, and once two seconds have passed, a terminal shows what is being compiled.
class Progress {
public:
  explicit Progress(const std::string &what);

private:
  std::jthread thread_;
};

} // namespace kc::detail
