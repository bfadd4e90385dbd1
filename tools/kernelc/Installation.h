// Where the parts of kernelc are.
#pragma once

#include <string>

namespace kernelc {

/// The paths where the parts should be, whether or not they are there.
struct Installation {
  std::string clang, lld, plugin, runtime;
  /// What a Python module links.
  std::string python;
  /// The folder that holds `kc/`.
  std::string includes;
  /// The folder that holds KernelcConfig.cmake.
  std::string package;
  /// The program that checks CUDA files.
  std::string cudaChecker;
  /// What teaches gdb about slices, shared arrays and threads.
  std::string debuggerScript;

  /// kernelc's own parts are found relative to the running executable.
  static Installation find();
};

} // namespace kernelc
