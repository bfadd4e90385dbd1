// `profile`, `sanitize` and `debug`: each builds a program with source lines, and runs it in a
// tool.
#include "Commands.h"
#include "LineProfile.h"
#include "Process.h"

#include "kernelc/Support/Toolkit.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Allocator.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/StringSaver.h"

#include <chrono>
#include <cstdlib>

using namespace llvm;

namespace kernelc {
namespace {

/// A tool's command line: the user's flags, and those of ours that they leave open.
class ToolCommand {
public:
  ToolCommand(const std::string &tool, const Options &options) : words{tool} {
    BumpPtrAllocator allocator;
    StringSaver saver(allocator);
    SmallVector<const char *> given;
    for (const Setting &setting : options.settings)
      if (setting.name == "tool-flags")
        cl::TokenizeGNUCommandLine(setting.value, saver, given);
    append_range(words, given);
  }

  bool has(StringRef flag) const {
    return any_of(words, [&](StringRef word) { return word.split('=').first == flag; });
  }
  void suggest(StringRef flag, StringRef value) {
    if (!has(flag))
      append_values(words, flag.str(), value.str());
  }
  std::vector<std::string> followedBy(ArrayRef<std::string> rest) const {
    std::vector<std::string> command = words;
    append_range(command, rest);
    return command;
  }

private:
  std::vector<std::string> words;
};

} // namespace

static StringRef requestedDevice() { return std::getenv("KC_DEVICE"); }

/// Whether `kc::Device::open()` will take a GPU.
static bool runsOnGpu() {
  return requestedDevice().empty() ? hasGpu() : requestedDevice().starts_with("gpu");
}

static Expected<std::string> findCudaTool(StringRef name, StringRef package,
                                          const Options &options) {
  std::string path = Toolkit::findProgram(name, options.setting("cuda-path"));
  if (path.empty())
    return createStringError("cannot find " + name +
                             "; install the CUDA Toolkit (or conda-forge's " + package +
                             "), and set CUDA_HOME or pass --cuda-path");
  return path;
}

/// The user's own flags come later, and so override this one.
static Options withClangFlag(Options options, const std::string &flag) {
  options.clangFlags.insert(options.clangFlags.begin(), flag);
  options.clangArguments.insert(options.clangArguments.begin(), flag);
  return options;
}

static Expected<int> profileProgram(const std::string &ncu, const std::string &program,
                                    const Options &options) {
  std::string report = options.output.empty() ? sys::path::filename(program).str() : options.output;
  if (!StringRef(report).ends_with(".ncu-rep"))
    report += ".ncu-rep";
  ToolCommand command(ncu, options);
  if (!command.has("--set") && !command.has("--section") && !command.has("--metrics")) {
    command.suggest("--set", "basic");
    command.suggest("--section", "SourceCounters");
  }
  // ncu would lock the clocks, for everyone who shares the GPU.
  command.suggest("--clock-control", "none");
  command.suggest("--import-source", "yes");
  // It cannot pick the function's own name out of a symbol that ends in "$dense".
  command.suggest("--kernel-name-base", "demangled");
  command.suggest("--page", "details");

  const auto start = std::chrono::system_clock::now() - std::chrono::seconds(1);
  Expected<int> status =
      runProgram(command.followedBy({"--force-overwrite", "--export", report, program}), options);
  // If no kernel ran, any report is an older one.
  sys::fs::file_status written;
  if (!status || *status != ExitFine || sys::fs::status(report, written) ||
      written.getLastModificationTime() < start)
    return status;
  if (const std::optional<std::string> csv = expectedToOptional(capture(
          {ncu, "--import", report, "--page", "source", "--print-source", "cuda,sass", "--csv"})))
    printLineProfile(*csv, outs());
  return status;
}

Expected<int> profile(const Options &options) {
  if (!runsOnGpu())
    return createStringError(
        "'profile' needs a GPU; kc::bench times kernels on the CPU device too");
  Expected<std::string> ncu = findCudaTool("ncu", "nsight-compute", options);
  if (!ncu)
    return ncu.takeError();
  return withProgram(withClangFlag(options, "-gline-tables-only"), [&](const std::string &program) {
    return profileProgram(*ncu, program, options);
  });
}

Expected<int> sanitize(const Options &options) {
  if (!runsOnGpu()) {
    if (!options.program.empty() || !options.setting("tool-flags").empty())
      return createStringError(
          "compute-sanitizer needs a GPU; for the CPU device's sanitizer, name "
          "the sources or the project, without --tool-flags");
    errs() << "kernelc: using the sanitizer of the CPU device\n";
    Options instrumented = options;
    instrumented.settings.push_back({"sanitize", ""});
    return run(instrumented);
  }
  Expected<std::string> tool = findCudaTool("compute-sanitizer", "cuda-sanitizer-api", options);
  if (!tool)
    return tool.takeError();
  ToolCommand command(*tool, options);
  command.suggest("--error-exitcode", "1");
  // The runtime tries calls that may fail, and throws for those that matter.
  command.suggest("--report-api-errors", "no");
  // Otherwise a tensor has room behind it, where the sanitizer sees no fault.
  setenv("KC_EXACT_ALLOCATIONS", "1", /*replace=*/1);
  return withProgram(withClangFlag(options, "-gline-tables-only"), [&](const std::string &program) {
    return runProgram(command.followedBy({program}), options);
  });
}

static Expected<std::string> findDebugger(const Options &options) {
  // Only the CPU device's code has variables, so a GPU is used only on request.
  if (requestedDevice().starts_with("gpu"))
    return findCudaTool("cuda-gdb", "cuda-gdb", options);
  const ErrorOr<std::string> gdb = sys::findProgramByName("gdb");
  if (!gdb)
    return createStringError("cannot find gdb (on Debian: apt-get install gdb)");
  if (requestedDevice().empty())
    setenv("KC_DEVICE", "cpu", /*replace=*/1);
  setenv("KC_CPU_THREADS", "1", /*replace=*/0);
  return *gdb;
}

Expected<int> debug(const Options &options) {
  Expected<std::string> debugger = findDebugger(options);
  if (!debugger)
    return debugger.takeError();
  const ToolCommand command(*debugger, options);
  return withProgram(withClangFlag(options, "-g"), [&](const std::string &program) {
    if (requestedDevice().starts_with("gpu"))
      return runProgram(command.followedBy({"-q", "--args", program}), options);
    return runProgram(
        command.followedBy({"-q", "-ix", Installation::find().debuggerScript, "--args", program}),
        options);
  });
}

} // namespace kernelc
