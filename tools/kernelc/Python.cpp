// `build --python`.
#include "Commands.h"
#include "Installation.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace kernelc {

Expected<int> buildPythonModule(const Options &options) {
  const std::string library = Installation::find().python;
  if (!sys::fs::exists(library))
    return createStringError("'" + library +
                             "' is missing; kernelc must be built with Python's headers for it");
  const std::string name = sys::path::filename(options.output).split('.').first.str();
  SmallString<128> stubs(sys::path::parent_path(options.output)), staged;
  if (std::error_code error =
          stubs.empty() ? std::error_code() : sys::fs::create_directories(stubs))
    return createStringError("cannot create the folder '" + stubs + "': " + error.message());
  sys::path::append(stubs, name + ".pyi");
  if (const auto old = MemoryBuffer::getFile(stubs);
      old && !(*old)->getBuffer().starts_with("# Written by kernelc"))
    return createStringError("the type stubs would overwrite '" + stubs +
                             "', which kernelc did not write");
  if (std::error_code error = sys::fs::createUniqueFile(stubs + ".tmp-%%%%%%%%", staged))
    return createStringError("cannot write '" + stubs + "': " + error.message());
  const FileRemover remover(staged);

  Options module = options;
  module.settings.push_back({"stubs", staged.str().str(), true});
  module.clangFlags.emplace_back("-shared");
  // Modules may define the same names, and each has its own runtime.
  append_values(module.clangArguments, "-shared", "-Wl,-Bsymbolic,--exclude-libs,ALL",
                "-Wl,-u,kc_python_module,--defsym=PyInit_" + name + "=kc_python_module", "-xnone",
                library);
  Expected<int> status = buildAndReportDependencies(std::move(module));
  if (!status || *status != ExitFine)
    return status;
  if (std::error_code error = sys::fs::rename(staged, stubs))
    return createStringError("cannot write '" + stubs + "': " + error.message());
  return ExitFine;
}

} // namespace kernelc
