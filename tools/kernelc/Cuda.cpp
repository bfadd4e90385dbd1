// `check` for CUDA files, which is the work of another program.
#include "Commands.h"
#include "Installation.h"
#include "Process.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace kernelc {

Expected<int> checkCuda(const Options &options) {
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
  for (const std::string &file : options.cudaFiles)
    command.push_back("file=" + file);
  for (const std::string &word : options.clangArguments)
    command.push_back("word=" + word);
  Expected<Outcome> outcome = execute(command);
  if (!outcome)
    return outcome.takeError();
  if (Error crash = checkForCrash(*outcome, "the CUDA checker"))
    return crash;
  return outcome->signal == 0 ? outcome->status : ExitRejected;
}

} // namespace kernelc
