// Linking, with a second round if kernels call into other files.
#include "Commands.h"
#include "Installation.h"
#include "Process.h"
#include "kernelc/Support/Linking.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace kernelc {

Expected<int> runTool(ArrayRef<std::string> command, StringRef name) {
  Expected<Outcome> outcome = execute(command);
  if (!outcome)
    return outcome.takeError();
  if (Error crash = checkForCrash(*outcome, name))
    return crash;
  return outcome->status == 0 ? ExitFine : ExitRejected;
}

static bool hasUnfinishedKernels(StringRef path) {
  if (!sys::fs::is_regular_file(path))
    return false;
  const auto file = MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  return file && (*file)->getBuffer().contains((unitMagic + unfinishedMark).str());
}

static Expected<int> finish(const Installation &parts, StringRef units,
                            ArrayRef<std::string> flags) {
  std::vector<std::string> command{parts.clang, "-fplugin=" + parts.plugin,
                                   ("-fplugin-arg-kernelc-finish=" + units).str(), "-xc++",
                                   "/dev/null"};
  append_range(command, flags);
  return runTool(command, "Clang");
}

Error createTemporary(StringRef suffix, SmallString<128> &path) {
  if (const std::error_code error = sys::fs::createTemporaryFile("kernelc", suffix, path))
    return createStringError("cannot create a temporary file (see TMPDIR): " + error.message());
  return Error::success();
}

Expected<int> checkTogether(std::vector<std::string> command, const Options &options,
                            const Installation &parts) {
  SmallString<128> units;
  if (Error error = createTemporary("units", units))
    return error;
  const FileRemover remover(units);
  const std::string collect = ("-fplugin-arg-kernelc-units=" + units).str();
  command.push_back(collect);
  Expected<int> status = runTool(command, "Clang");
  if (!status || *status != ExitFine || !hasUnfinishedKernels(units))
    return status;
  for (const std::string &file : options.cudaFiles)
    if (Expected<int> adopted = adoptCuda(options, file, {"-fsyntax-only", collect});
        !adopted || *adopted != ExitFine)
      return adopted;
  return finish(parts, units, {"-fsyntax-only"});
}

static std::string findOutput(ArrayRef<std::string> command) {
  std::string output = "a.out";
  for (const auto [position, word] : enumerate(command))
    if (word == "-o" && position + 1 < command.size())
      output = command[position + 1];
  return output;
}

Expected<int> link(std::vector<std::string> command, const Installation &parts) {
  append_values(command, "-Xlinker", ("--defsym=" + linkGuard + "=0").str());
  const std::string output = findOutput(command);
  Expected<int> status = runTool(command, "the linker");
  if (!status || *status != ExitFine || !hasUnfinishedKernels(output))
    return status;

  FileRemover unfinished(output);
  SmallString<128> object;
  if (Error error = createTemporary("o", object))
    return error;
  const FileRemover remover(object);
  if (Expected<int> finished =
          finish(parts, output, {"-O2", "-fPIC", "-c", "-o", object.str().str()});
      !finished || *finished != ExitFine)
    return finished;
  // What the command compiles has given its warnings.
  append_values(command, "-w", "-Xlinker", object.str().str(), "-Xlinker", parts.runtime,
                "-lpthread", "-ldl");
  Expected<int> relinked = runTool(command, "the linker");
  if (relinked && *relinked == ExitFine)
    unfinished.releaseFile();
  return relinked;
}

} // namespace kernelc
