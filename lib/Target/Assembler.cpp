#include "kernelc/Target/PTX.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Threading.h"

using namespace llvm;

namespace kernelc {

static std::string readFile(const Twine &path) {
  auto file = MemoryBuffer::getFile(path);
  return file ? (*file)->getBuffer().str() : "";
}

/// The flag that makes `ptxas` work on several kernels at once, which gives the same code. Empty if
/// there is too little to do, or if it is older than that flag.
static std::string chooseThreads(StringRef ptx, StringRef ptxas) {
  constexpr size_t leastBytes = size_t{256} << 10;
  constexpr unsigned mostThreads = 8;
  const std::string flag = formatv(
      "--split-compile={0}", std::min(hardware_concurrency().compute_thread_count(), mostThreads));
  return ptx.size() >= leastBytes && sys::ExecuteAndWait(ptxas, {ptxas, flag, "--version"},
                                                         std::nullopt, {"", "", ""}) == 0
             ? flag
             : "";
}

Expected<Cubin> assemblePTX(StringRef ptx, Architecture architecture, StringRef ptxas,
                            bool mayUseThreads) {
  SmallString<128> folder;
  if (const std::error_code error = sys::fs::createUniqueDirectory("kernelc", folder))
    return createStringError("cannot make a temporary folder for ptxas: " + error.message());
  const scope_exit removeFolder([&] { (void)sys::fs::remove_directories(folder); });
  const std::string input = (folder + "/kernels.ptx").str();
  const std::string output = (folder + "/kernels.cubin").str();
  const std::string log = (folder + "/log").str();
  if (Error error = writeToOutput(input, [&](raw_ostream &stream) {
        stream << ptx;
        return Error::success();
      }))
    return std::move(error);

  const std::string name = architecture.name();
  SmallVector<StringRef> command{ptxas, "-v", "--gpu-name", name, input, "-o", output};
  if (ptx.contains("\n\t.loc\t"))
    command.push_back("--generate-line-info");
  const std::string threads = mayUseThreads ? chooseThreads(ptx, ptxas) : "";
  if (!threads.empty())
    command.push_back(threads);
  std::string whyNot;
  const int status =
      sys::ExecuteAndWait(ptxas, command, std::nullopt, {"", log, log}, 0, 0, &whyNot);
  Cubin cubin{readFile(output), readFile(log)};
  if (status != 0 || cubin.bytes.empty())
    return createStringError("'" + ptxas + "' failed for " + name + ": " + whyNot +
                             StringRef(cubin.log).trim());
  return cubin;
}

Error probeAssembler(Architecture architecture, unsigned ptxVersion, StringRef ptxas) {
  const std::string header = formatv(".version {0}.{1}\n.target {2}\n.address_size 64\n",
                                     ptxVersion / 10, ptxVersion % 10, architecture.name());
  return assemblePTX(header, architecture, ptxas, /*mayUseThreads=*/false).takeError();
}

} // namespace kernelc
