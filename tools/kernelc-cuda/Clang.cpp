#include "Clang.h"

#include "Jobs.h"
#include "Patches.h"
#include "kernelc/Support/Toolkit.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <unistd.h>

using namespace llvm;

namespace kernelc::cuda {
namespace {

constexpr unsigned maxSeconds = 300;

class Compiler {
public:
  Compiler(const Unit &unit, const Settings &settings, LLVMContext &context);
  Expected<Compiled> run(bool withHost);

private:
  Expected<std::unique_ptr<Module>> compile(ArrayRef<std::string> extra);
  Error compileDevice(Compiled &compiled);

  const Unit &unit;
  const Settings &settings;
  LLVMContext &context;
  /// The start of the names of this job's temporary files.
  std::string stem;
  std::vector<std::string> command;
  bool isRelocatable = unit.isRelocatable;
  /// By path, what Clang reads in place of a file.
  StringMap<std::string> patched;
};

} // namespace

/// Clang takes only a toolkit in NVIDIA's own layout, so it is shown one in the scratch folder.
/// That needs only cuda.h, from which Clang reads the version.
static std::string getToolkitForClang(const Settings &settings) {
  return settings.scratch + "/toolkit";
}

Error findHeaders(StringRef cudaPath, Settings &settings) {
  SmallString<128> headers;
  if (const std::string found = Toolkit::findHeaders(cudaPath);
      found.empty() || sys::fs::real_path(found, headers))
    return createStringError("checking a CUDA file needs the headers of the CUDA Toolkit, which " +
                             (cudaPath.empty() ? "were not found; give its folder with --cuda-path"
                                               : "are not in '" + cudaPath.str() + "'"));
  settings.toolkitHeaders = headers.str();
  const std::string toolkit = getToolkitForClang(settings);
  std::error_code error = sys::fs::create_directories(toolkit + "/bin");
  if (!error)
    error = sys::fs::create_directories(toolkit + "/include");
  if (!error)
    error = sys::fs::create_link(headers + "/cuda.h", toolkit + "/include/cuda.h");
  return error ? createFileError(toolkit, error) : Error::success();
}

Compiler::Compiler(const Unit &unit, const Settings &settings, LLVMContext &context)
    : unit(unit), settings(settings), context(context),
      stem(settings.scratch + "/file-" + std::to_string(getpid())) {
  command = {settings.clang,
             "-x",
             "cuda",
             "-std=c++17",
             "--cuda-path=" + getToolkitForClang(settings),
             "--cuda-gpu-arch=sm_" + (unit.architecture.empty() ? "90" : unit.architecture),
             "-include",
             settings.includes + "/prelude.cuh"};
  append_range(command, unit.flags);
  append_values(command, "-isystem", settings.toolkitHeaders + "/cccl", "-idirafter",
                settings.toolkitHeaders, "-idirafter", settings.includes);
  // Calls of libdevice stay calls. Without it, the driver does not tell the front end that CUDA is
  // recent enough for today's way of launching.
  append_values(command, "-nocudalib", "-Xclang", "-target-sdk-version=12.0");
  // The driver would take the toolkit for an older one, whose PTX lacks the newest GPUs.
  if (std::atoi(unit.architecture.c_str()) > 100)
    command.emplace_back("--cuda-feature=+ptx90");
  // What nvcc lets pass.
  append_values(
      command, "-w", "-Wno-c++11-narrowing", "-Wno-register", "-Wno-enum-constexpr-conversion",
      "-Wno-reserved-user-defined-literal", "-Wno-invalid-constexpr", "-Wno-return-mismatch",
      "-Wno-missing-template-arg-list-after-template-kw", "-Wno-non-pod-varargs",
      "-fno-strict-return", "-Xclang", "-fcuda-allow-variadic-functions", "-ferror-limit=5");
  // The code as it was written, with the files' names as they were given.
  append_values(command, "-O0", "-Xclang", "-disable-O0-optnone", "-Xclang", "-disable-llvm-passes",
                "-fno-discard-value-names", "-fuse-cuid=none", "-fdebug-compilation-dir=.",
                "-fno-crash-diagnostics", "-c", "-emit-llvm", "-o", stem + ".bc");
}

Expected<std::unique_ptr<Module>> Compiler::compile(ArrayRef<std::string> extra) {
  std::vector<std::string> words = command;
  append_range(words, extra);
  for (const auto &[path, text] : patched) {
    const std::string copy = stem + "-" + std::to_string(words.size());
    if (Error error =
            writeToOutput(copy, [&](raw_ostream &out) { return out << text, Error::success(); }))
      return error;
    append_values(words, "-Xclang", "-remap-file", "-Xclang", (path + ";" + copy).str());
  }
  words.push_back((StringRef("@-").contains(unit.path[0]) ? "./" : "") + unit.path);
  JobResult result;
  runJobs(
      1, {1, maxSeconds}, settings.scratch,
      [&](size_t) -> std::string {
        auto argv = map_to_vector(words, [](std::string &word) { return word.data(); });
        argv.push_back(nullptr);
        execv(argv[0], argv.data());
        errs() << "cannot start '" << words[0] << "': " << sys::StrError() << "\n";
        _exit(1);
      },
      [&](size_t, JobResult own) { result = std::move(own); });
  if (!result.failure.empty())
    return createStringError(result.failure == "failed" ? StringRef(result.text).trim().str()
                                                        : "Clang " + result.failure);
  auto file = MemoryBuffer::getFile(stem + ".bc");
  if (!file)
    return errorCodeToError(file.getError());
  (void)sys::fs::remove(stem + ".bc");
  return parseBitcodeFile(**file, context);
}

/// The prerequisites of a rule for `make`.
static std::vector<std::string> readDependencies(StringRef rule) {
  std::vector<std::string> paths(1);
  for (rule = rule.split(": ").second; !rule.empty(); rule = rule.drop_front()) {
    if (rule.starts_with("\\ ") || rule.starts_with("\\#") || rule.starts_with("$$"))
      paths.back() += (rule = rule.drop_front()).front();
    else if (isSpace(rule.front()) || rule.starts_with("\\\n"))
      paths.emplace_back();
    else
      paths.back() += rule.front();
  }
  erase(paths, "");
  return paths;
}

Error Compiler::compileDevice(Compiled &compiled) {
  while (true) {
    Error error = compile({"--cuda-device-only", isRelocatable ? "-fgpu-rdc" : "-fno-gpu-rdc", "-g",
                           "-fstandalone-debug", "-MMD", "-MT", "device", "-MF", stem + ".d"})
                      .moveInto(compiled.device);
    if (!error)
      break;
    const std::string messages = toString(std::move(error));
    if (!patchErrors(messages, patched) &&
        (!StringRef(messages).contains("-fgpu-rdc") || std::exchange(isRelocatable, true)))
      return createStringError(messages);
  }
  if (auto rule = MemoryBuffer::getFile(stem + ".d"))
    compiled.userFiles = readDependencies((*rule)->getBuffer());
  compiled.userFiles.push_back(unit.path);
  return Error::success();
}

static bool mentions(ArrayRef<std::string> paths, ArrayRef<StringRef> words) {
  return any_of(paths, [&](const std::string &path) {
    auto file = MemoryBuffer::getFile(path);
    return file &&
           any_of(words, [&](StringRef word) { return (*file)->getBuffer().contains(word); });
  });
}

static bool isKernel(const Function &function) {
  return !function.isDeclaration() && function.getCallingConv() == CallingConv::PTX_Kernel;
}

Expected<Compiled> Compiler::run(bool withHost) {
  Compiled compiled;
  std::string failure = toString(compileDevice(compiled));
  // Libraries use nvcc's own extensions under this name, so it is defined only for code that asks.
  if (mentions(failure.empty() ? ArrayRef(compiled.userFiles) : ArrayRef(unit.path),
               {"__NVCC__"}) ||
      StringRef(failure).contains("#error")) {
    command.emplace_back("-DKC_AS_NVCC");
    Compiled asNvcc;
    compiled.nvccFailure = toString(compileDevice(asNvcc));
    if (compiled.nvccFailure.empty()) {
      compiled = std::move(asNvcc);
      failure.clear();
    } else {
      command.pop_back();
    }
  }
  if (!failure.empty())
    return createStringError(failure);

  if (isRelocatable)
    command.emplace_back("-fgpu-rdc");
  // Clang registers the kernels under their names on the device only if it is given some image.
  if (withHost && any_of(*compiled.device, isKernel))
    if (Error error = compile({"--cuda-host-only", "-gline-tables-only", "-Xclang",
                               "-fcuda-include-gpubinary", "-Xclang", "/dev/null"})
                          .moveInto(compiled.host))
      compiled.hostFailure = toString(std::move(error));
  return compiled;
}

Expected<Compiled> compile(const Unit &unit, const Settings &settings, LLVMContext &context,
                           bool withHost) {
  return Compiler(unit, settings, context).run(withHost);
}

} // namespace kernelc::cuda
