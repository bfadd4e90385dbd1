// CUDA files, which another program checks or turns into bitcode.
#include "Commands.h"
#include "Installation.h"
#include "Process.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

using namespace llvm;

namespace kernelc {

static Expected<int> runCudaTool(const Options &options, ArrayRef<std::string> arguments) {
  const Installation parts = Installation::find();
  for (const std::string &path : {parts.clang, parts.cudaChecker})
    if (!sys::fs::exists(path))
      return createStringError("'" + path + "' is missing; 'kernelc doctor' gives the cure");
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("kernelc", folder))
    return createStringError("cannot create a temporary folder (see TMPDIR): " + error.message());
  const scope_exit cleanUp([&] { (void)sys::fs::remove_directories(folder); });
  (void)sys::fs::make_absolute(folder);

  std::vector<std::string> command = {parts.cudaChecker, "clang=" + parts.clang,
                                      "includes=" + parts.cudaChecker + "-include",
                                      ("scratch=" + folder).str()};
  for (const Setting &setting : options.settings)
    command.push_back(setting.spell());
  append_range(command, arguments);
  for (const std::string &word : options.clangArguments)
    command.push_back("word=" + word);
  Expected<Outcome> outcome = execute(command);
  if (!outcome)
    return outcome.takeError();
  if (Error crash = checkForCrash(*outcome, "the CUDA checker"))
    return crash;
  return outcome->signal == 0 ? outcome->status : ExitRejected;
}

Expected<int> checkCuda(const Options &options) {
  return runCudaTool(options, map_to_vector(options.cudaFiles, [](const std::string &file) {
                       return "file=" + file;
                     }));
}

Expected<int> adoptCuda(const Options &options, StringRef file, ArrayRef<std::string> flags) {
  SmallString<128> bitcode;
  if (Error error = createTemporary("bc", bitcode))
    return error;
  const FileRemover remover(bitcode);
  std::vector<std::string> arguments{("file=" + file).str(), ("bitcode=" + bitcode).str()};
  if (const auto flag = find(options.clangArguments, "-MF");
      !options.links() && flag != options.clangArguments.end())
    append_values(arguments, "depfile=" + *std::next(flag), "target=" + options.output);
  if (Expected<int> status = runCudaTool(options, arguments); !status || *status != ExitFine)
    return status;
  const Installation parts = Installation::find();
  std::vector<std::string> command{parts.clang,
                                   "-std=c++20",
                                   "-O1",
                                   "-fPIC",
                                   "-fplugin=" + parts.plugin,
                                   ("-fplugin-arg-kernelc-adopt=" + bitcode).str(),
                                   "-I" + parts.includes,
                                   "-include",
                                   "kc/device/cuda_builtins.h",
                                   "-xc++",
                                   "/dev/null"};
  append_range(command, flags);
  return runTool(command, "Clang");
}

} // namespace kernelc
