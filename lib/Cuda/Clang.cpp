#include "Clang.h"

#include "ClangErrors.h"
#include "Jobs.h"
#include "NvccSyntax.h"
#include "Tokens.h"
#include "kernelc/Support/Toolkit.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <unistd.h>

using namespace llvm;

namespace kernelc::cuda {
namespace {

constexpr unsigned maxSeconds = 300, maxAttempts = 8;

class Compiler {
public:
  Compiler(const Unit &unit, const Settings &settings, LLVMContext &context);
  Expected<Compiled> run(bool withHost);
  Expected<std::unique_ptr<Module>> compileHost(bool hasTypes = false);

private:
  /// Gives what Clang has printed, and why it failed if it did.
  Expected<JobResult> execute(ArrayRef<std::string> extra);
  Expected<std::unique_ptr<Module>> compileOnce(ArrayRef<std::string> extra);
  /// Tries again for as long as it finds something that only nvcc takes.
  Expected<std::unique_ptr<Module>> compile(ArrayRef<std::string> extra);
  /// Both tell whether they have changed anything.
  bool patch(StringRef path, function_ref<std::string(const std::string &)> rewrite);
  bool mendErrors(ArrayRef<std::string> extra);
  std::vector<std::string> getUserFiles() const;
  Error compileDevice(Compiled &compiled);

  const Unit &unit;
  const Settings &settings;
  LLVMContext &context;
  /// The start of the names of this job's temporary files.
  std::string stem;
  std::vector<std::string> command;
  bool isRelocatable = unit.isRelocatable;
  bool hasErrorDirective = false;
  /// By real path, what Clang reads in place of a file.
  StringMap<std::string> patched;
};

} // namespace

/// Clang takes only a toolkit in NVIDIA's own layout, so it is shown one in the scratch folder.
/// That needs only cuda.h, from which Clang reads the version.
static std::string getToolkitForClang(const Settings &settings) {
  return settings.scratch + "/toolkit";
}

/// Clang starts each file with a header that includes "cuda.h", and would find a project's own file
/// of that name. A link to that header beside the toolkit's makes it find the right one.
static std::error_code linkRuntimeWrapper(const Settings &settings) {
  constexpr StringLiteral name = "/include/__clang_cuda_runtime_wrapper.h";
  SmallString<128> wrapper;
  if (const std::error_code error = sys::fs::real_path(settings.clang, wrapper))
    return error;
  sys::path::remove_filename(wrapper);
  wrapper.append({"/../lib/clang/", std::to_string(LLVM_VERSION_MAJOR), name});
  return sys::fs::exists(wrapper)
             ? sys::fs::create_link(wrapper, getToolkitForClang(settings) + name)
             : std::error_code();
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
  if (!error)
    error = linkRuntimeWrapper(settings);
  return error ? createFileError(toolkit, error) : Error::success();
}

Compiler::Compiler(const Unit &unit, const Settings &settings, LLVMContext &context)
    : unit(unit), settings(settings), context(context),
      stem(settings.scratch + "/file-" + std::to_string(getpid())) {
  command = {settings.clang};
  if (unit.isCuda)
    append_values(command, "-x", "cuda", "-std=c++17",
                  "--cuda-path=" + getToolkitForClang(settings),
                  "--cuda-gpu-arch=sm_" + (unit.architecture.empty() ? "90" : unit.architecture),
                  "-include", settings.includes + "/prelude.cuh");
  else
    append_values(command, "-x", StringRef(unit.path).ends_with(".c") ? "c" : "c++");
  append_range(command, unit.flags);
  append_values(command, "-isystem", getToolkitForClang(settings) + "/include", "-isystem",
                settings.toolkitHeaders + "/cccl", "-idirafter", settings.toolkitHeaders,
                "-idirafter", settings.includes);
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
                "-fno-crash-diagnostics", "-c", "-emit-llvm", "-o", stem + ".bc", "-MMD", "-MT",
                "code", "-MF", stem + ".d");
}

Expected<JobResult> Compiler::execute(ArrayRef<std::string> extra) {
  std::vector<std::string> words = command;
  append_range(words, extra);
  if (isRelocatable && unit.isCuda)
    words.emplace_back("-fgpu-rdc");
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
        if (unit.folder.empty() || !sys::fs::set_current_path(unit.folder))
          execv(argv[0], argv.data());
        errs() << "cannot start '" << words[0] << "': " << sys::StrError() << "\n";
        _exit(1);
      },
      [&](size_t, JobResult own) { result = std::move(own); });
  return result;
}

Expected<std::unique_ptr<Module>> Compiler::compileOnce(ArrayRef<std::string> extra) {
  Expected<JobResult> result = execute(extra);
  if (!result)
    return result.takeError();
  if (!result->failure.empty())
    return createStringError(result->failure == "failed" ? StringRef(result->text).trim().str()
                                                         : "Clang " + result->failure);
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

std::vector<std::string> Compiler::getUserFiles() const {
  std::vector<std::string> paths;
  if (auto rule = MemoryBuffer::getFile(stem + ".d"))
    paths = readDependencies((*rule)->getBuffer());
  erase_if(paths, [&](StringRef path) {
    return sys::fs::equivalent(sys::path::parent_path(path), settings.includes);
  });
  paths.push_back(unit.path);
  return paths;
}

bool Compiler::patch(StringRef path, function_ref<std::string(const std::string &)> rewrite) {
  SmallString<128> given(path), real;
  if (!unit.folder.empty())
    sys::path::make_absolute(unit.folder, given);
  auto file = MemoryBuffer::getFile(given);
  if (!file || sys::fs::real_path(given, real))
    return false;
  const std::string before = patched.contains(real) ? patched[real] : (*file)->getBuffer().str();
  std::string after = rewrite(before);
  if (after == before)
    return false;
  patched[real] = std::move(after);
  return true;
}

bool Compiler::mendErrors(ArrayRef<std::string> extra) {
  bool changed = false;
  for (const std::string &path : getUserFiles())
    changed |= patch(path, rewriteNvccSyntax);
  if (changed)
    return true;

  std::vector<std::string> words = extra.vec();
  append_values(words, "-fdiagnostics-format=sarif", "-ferror-limit=100");
  const JobResult result = expectedToOptional(execute(words)).value_or(JobResult());
  StringMap<std::vector<ClangError>> byFile;
  for (const ClangError &error : readClangErrors(result.text)) {
    hasErrorDirective |= error.kind == ClangError::Kind::ErrorDirective;
    if (error.kind == ClangError::Kind::NeedsRelocatableCode)
      changed |= !std::exchange(isRelocatable, true);
    byFile[error.path].push_back(error);
  }
  for (const auto &file : byFile)
    changed |= patch(file.first(), [&](const std::string &text) {
      SmallVector<size_t> variables;
      for (const ClangError &error : file.second)
        if (error.kind == ClangError::Kind::SharedInitialiser)
          variables.push_back(error.findOffset(text));
      return rewriteNvccSyntax(skipSharedConstructors(text, variables));
    });
  return changed;
}

Expected<std::unique_ptr<Module>> Compiler::compile(ArrayRef<std::string> extra) {
  for (unsigned attempt = 1;; ++attempt) {
    Expected<std::unique_ptr<Module>> module = compileOnce(extra);
    if (module || !unit.isCuda || attempt == maxAttempts || !mendErrors(extra))
      return module;
    consumeError(module.takeError());
  }
}

Error Compiler::compileDevice(Compiled &compiled) {
  Error error =
      compile({"--cuda-device-only", "-g", "-fstandalone-debug"}).moveInto(compiled.device);
  compiled.userFiles = getUserFiles();
  return error;
}

Expected<std::unique_ptr<Module>> Compiler::compileHost(bool hasTypes) {
  const std::string debug = hasTypes ? "-g" : "-gline-tables-only";
  // Clang registers the kernels under their names on the device only if it is given some image.
  return unit.isCuda ? compile({"--cuda-host-only", debug, "-Xclang", "-fcuda-include-gpubinary",
                                "-Xclang", "/dev/null"})
                     : compile({debug});
}

static bool isKernel(const Function &function) {
  return !function.isDeclaration() && function.getCallingConv() == CallingConv::PTX_Kernel;
}

Expected<Compiled> Compiler::run(bool withHost) {
  Compiled compiled;
  std::string failure = toString(compileDevice(compiled));
  // Libraries use nvcc's own extensions under this name, so it is defined only for code that asks.
  if (hasErrorDirective || any_of(compiled.userFiles, [](StringRef path) {
        return !findIdentifiers(path, {"__NVCC__"}).empty();
      })) {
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

  if (withHost && any_of(*compiled.device, isKernel))
    if (Error error = compileHost().moveInto(compiled.host))
      compiled.hostFailure = toString(std::move(error));
  return compiled;
}

Expected<Compiled> compile(const Unit &unit, const Settings &settings, LLVMContext &context,
                           bool withHost) {
  return Compiler(unit, settings, context).run(withHost);
}

Expected<std::unique_ptr<Module>> compileHost(const Unit &unit, const Settings &settings,
                                              LLVMContext &context, bool hasTypes) {
  return Compiler(unit, settings, context).compileHost(hasTypes);
}

} // namespace kernelc::cuda
