// What one run was asked to do.
#pragma once

#include "kernelc/Import/Cuda.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/GlobPattern.h"

namespace kernelc::cuda {

/// One file, with what its build says of it.
struct Unit {
  std::string path;
  /// Empty for the present one.
  std::string folder;
  /// Those of Clang's that change what the code means.
  std::vector<std::string> flags;
  /// Ten times the compute capability, and any suffix: "90a". Empty for the default.
  std::string architecture;
  bool isRelocatable = false;
  /// Otherwise it is C or C++, and matters only for the calls that it makes.
  bool isCuda = true;
  /// Why its flags are not all known, if so.
  std::string failure;

  bool operator==(const Unit &) const = default;
};

/// Adds what matters of a command line of nvcc or of Clang.
void addFlags(Unit &unit, llvm::ArrayRef<std::string> arguments);

/// The CUDA, C and C++ files of a `compile_commands.json`, or of the one in a folder.
llvm::Expected<std::vector<Unit>> readDatabase(llvm::StringRef path);

struct Settings {
  std::string clang, toolkitHeaders;
  /// Holds the headers that stand in for nvcc's.
  std::string includes;
  /// A temporary folder, which the caller removes.
  std::string scratch;
  /// All the files of the database, if there is one.
  std::vector<Unit> project;
  std::vector<llvm::GlobPattern> kernels;
  Preconditions given;
  /// The seconds of CPU time for one launch of one kernel.
  unsigned timeout = 30;
  unsigned jobs = 1;
  bool allowsUnproved = false;
  /// The kinds of message that fail the run. If there are none, all do.
  llvm::StringSet<> failingKinds;
  bool reportsAll = false;
};

} // namespace kernelc::cuda
