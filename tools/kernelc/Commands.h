// The commands. Each returns kernelc's exit status, or an error that is yet to be reported.
#pragma once

#include "Installation.h"
#include "Options.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallString.h"

namespace kernelc {

enum ExitStatus { ExitFine = 0, ExitRejected = 1, ExitUsage = 2 };

llvm::Expected<int> run(const Options &options);
llvm::Expected<int> build(const Options &options);
llvm::Expected<int> buildPythonModule(const Options &options);
llvm::Expected<int> check(const Options &options);
llvm::Expected<int> checkCuda(const Options &options);
/// Runs a command that links, proves the kernels that waited for that, and runs it again with them.
llvm::Expected<int> link(std::vector<std::string> command, const Installation &parts);
llvm::Expected<int> printFlags(const Options &options);
llvm::Expected<int> newProject(const Options &options);
llvm::Expected<int> explain(const Options &options);
llvm::Expected<int> profile(const Options &options);
llvm::Expected<int> sanitize(const Options &options);
llvm::Expected<int> debug(const Options &options);
llvm::Expected<int> doctor(const Options &options);

// What the commands share.

using ProgramUser = llvm::function_ref<llvm::Expected<int>(const std::string &program)>;

/// Builds the files or the project that `options` name, and gives `use` the program.
llvm::Expected<int> withProgram(const Options &options, ProgramUser use);
/// Clang's arguments for building `options`. An empty `output` leaves that choice to Clang.
std::vector<std::string> clangCommand(const Options &options, const Installation &parts,
                                      llvm::StringRef output);
/// As `build`. If the cache has asked the plugin for a report of its dependencies, adds those that
/// the plugin does not see, such as the linker's.
llvm::Expected<int> buildAndReportDependencies(Options options);
/// Runs a command that checks files, and then checks the kernels that call from one into another.
llvm::Expected<int> checkTogether(std::vector<std::string> command, const Options &options,
                                  const Installation &parts);
/// Has Clang, with `flags` added, compile the `__device__` functions of a CUDA file into a unit.
llvm::Expected<int> adoptCuda(const Options &options, llvm::StringRef file,
                              llvm::ArrayRef<std::string> flags);
llvm::Error createTemporary(llvm::StringRef suffix, llvm::SmallString<128> &path);
/// Gives `ExitFine` or `ExitRejected`.
llvm::Expected<int> runTool(llvm::ArrayRef<std::string> command, llvm::StringRef name);
/// Builds a project with CMake. `use` may be null.
llvm::Expected<int> buildProject(const Options &options, ProgramUser use);
/// Runs `command` followed by the program's arguments.
llvm::Expected<int> runProgram(std::vector<std::string> command, const Options &options);
/// Whether the driver sees a GPU.
bool hasGpu();

} // namespace kernelc
