// `doctor`: checks each thing that kernelc uses, and gives the cure for each lack.
#include "Commands.h"
#include "Installation.h"
#include "Process.h"

#include "kernelc/Support/Toolkit.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"

#include <dlfcn.h>

using namespace llvm;

namespace kernelc {

/// The first CUDA that knows PTX 8.0, and the first GPU that the compiler targets.
constexpr int oldestCuda = 12, oldestCapability = 75;

constexpr StringRef rebuild =
    "build kernelc with 'tools/dev build', and keep bin, lib and include together";
constexpr StringRef getToolkit =
    "install the CUDA Toolkit, 12.0 or later (conda-forge's cuda-nvcc-tools is enough, and so is "
    "pip's kernelc[cuda]); "
    "if you have it, set CUDA_HOME or pass --cuda-path";

static void printLine(StringRef verdict, StringRef part, const Twine &text) {
  outs() << left_justify(verdict, 9) << left_justify(part, 11) << text << "\n";
}

static bool fine(StringRef part, const Twine &detail) {
  printLine("ok", part, detail);
  return true;
}

static bool lacking(StringRef verdict, StringRef part, const Twine &problem, const Twine &cure) {
  printLine(verdict, part, problem);
  printLine("", "", "cure: " + cure);
  return false;
}

static bool checkClang(const Installation &parts) {
  const std::string major = std::to_string(LLVM_VERSION_MAJOR);
  const std::string cure =
      "install Clang " + major + " (on Debian: apt-get install clang-" + major + ")";
  Expected<std::string> version = capture({parts.clang, "-dumpversion"});
  if (!version)
    return lacking("missing", "clang", toString(version.takeError()), cure);
  if (!StringRef(*version).starts_with(major + "."))
    return lacking("unusable", "clang", parts.clang + " is version " + *version, cure);
  return fine("clang", parts.clang + " (" + *version + ")");
}

static bool checkFile(StringRef part, const std::string &path) {
  if (!sys::fs::exists(path))
    return lacking("missing", part, "there is no " + path, rebuild);
  return fine(part, path);
}

static bool checkPlugin(const Installation &parts, bool haveClang) {
  if (haveClang && sys::fs::exists(parts.plugin))
    if (Error error = capture({parts.clang, "-std=c++20", "-fplugin=" + parts.plugin,
                               "-fsyntax-only", "-xc++", "/dev/null"})
                          .takeError())
      return lacking("unusable", "plugin", toString(std::move(error)), rebuild);
  return checkFile("plugin", parts.plugin);
}

static bool checkLinker(const Installation &parts) {
  if (!sys::fs::can_execute(parts.lld))
    return lacking("missing", "lld", "the system's linker is used, which is slower",
                   "install lld (on Debian: apt-get install lld-" + Twine(LLVM_VERSION_MAJOR) +
                       ")");
  return fine("lld", parts.lld);
}

static bool checkPtxas(const std::string &ptxas) {
  if (ptxas.empty())
    return lacking("missing", "ptxas",
                   "programs hold no cubins, so the driver compiles their PTX at the first launch",
                   getToolkit);
  Expected<std::string> banner = capture({ptxas, "--version"});
  if (!banner)
    return lacking("unusable", "ptxas", ptxas + " fails: " + toString(banner.takeError()),
                   getToolkit);
  const StringRef release = StringRef(*banner).split("release ").second.split(',').first;
  if (int major = 0; release.split('.').first.getAsInteger(10, major) || major < oldestCuda)
    return lacking("unusable", "ptxas", ptxas + " is from CUDA '" + release + "'", getToolkit);
  return fine("ptxas", ptxas + " (CUDA " + release + ")");
}

static bool checkLibdevice(const std::string &libdevice) {
  if (libdevice.empty())
    return lacking("missing", "libdevice",
                   "on a GPU, kernels need it for functions such as std::sin", getToolkit);
  return fine("libdevice", libdevice);
}

static bool checkCudaChecker(const Installation &parts, StringRef cudaPath) {
  for (const std::string &path : {parts.cudaChecker, parts.cudaChecker + "-include/prelude.cuh"})
    if (!sys::fs::exists(path))
      return lacking("missing", "cuda-check", "there is no " + path, rebuild);
  if (!sys::fs::can_execute(parts.cudaChecker))
    return lacking("unusable", "cuda-check", parts.cudaChecker + " is not executable", rebuild);
  const std::string headers = Toolkit::findHeaders(cudaPath);
  if (headers.empty())
    return lacking("missing", "cuda-check", "checking .cu files needs the CUDA Toolkit's headers",
                   "install the CUDA Toolkit (conda-forge's cuda-nvcc is enough); if you have it, "
                   "set CUDA_HOME or pass --cuda-path");
  return fine("cuda-check", parts.cudaChecker + " (with " + headers + ")");
}

/// Calls the driver API, whose functions all return 0 for success.
template <class... Arguments>
static int callDriver(void *driver, const char *name, Arguments... arguments) {
  auto *function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return function ? function(arguments...) : -1;
}

static int getCapability(void *driver, int ordinal) {
  constexpr int capabilityMajor = 75, capabilityMinor = 76; // CUdevice_attribute
  int device = 0, major = 0, minor = 0;
  callDriver(driver, "cuDeviceGet", &device, ordinal);
  callDriver(driver, "cuDeviceGetAttribute", &major, capabilityMajor, device);
  callDriver(driver, "cuDeviceGetAttribute", &minor, capabilityMinor, device);
  return 10 * major + minor;
}

static bool checkGpu(void *driver, int ordinal) {
  int device = 0;
  char name[256] = "";
  callDriver(driver, "cuDeviceGet", &device, ordinal);
  callDriver(driver, "cuDeviceGetName", +name, int(sizeof name), device);
  const int capability = getCapability(driver, ordinal);
  const std::string part = "gpu:" + std::to_string(ordinal);
  const std::string detail = name + (" (sm_" + std::to_string(capability) + ")");
  if (capability < oldestCapability)
    return lacking("unusable", part, detail + " is older than sm_" + Twine(oldestCapability),
                   "programs pass it over, and take a newer GPU or the CPU device");
  return fine(part, detail);
}

bool hasGpu() {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
  int count = 0;
  if (!driver || callDriver(driver, "cuInit", 0U) != 0 ||
      callDriver(driver, "cuDeviceGetCount", &count) != 0)
    return false;
  return any_of(seq(count),
                [&](int ordinal) { return getCapability(driver, ordinal) >= oldestCapability; });
}

/// Returns whether there is a GPU to run on.
static bool checkDriver() {
  constexpr StringRef getDriver = "for an NVIDIA GPU, install NVIDIA's driver, 525 or later";
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!driver)
    return lacking("missing", "driver", dlerror(), getDriver);
  int version = 0;
  callDriver(driver, "cuDriverGetVersion", &version);
  const std::string release =
      "CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
  if (version / 1000 < oldestCuda)
    return lacking("unusable", "driver", "it supports only " + release, getDriver);
  fine("driver", "libcuda.so.1 (" + release + ")");

  int count = 0;
  if (const int status = callDriver(driver, "cuInit", 0U);
      status != 0 || callDriver(driver, "cuDeviceGetCount", &count) != 0 || count == 0) {
    const char *reason = "no device";
    if (status != 0)
      callDriver(driver, "cuGetErrorString", status, &reason);
    return lacking("missing", "gpu",
                   Twine("the driver says: ") + (reason ? reason : "unknown error"),
                   "see what nvidia-smi says, and that CUDA_VISIBLE_DEVICES does not hide the GPU");
  }
  bool usable = false;
  for (int ordinal = 0; ordinal < count; ++ordinal)
    usable |= checkGpu(driver, ordinal);
  return usable;
}

Expected<int> doctor(const Options &options) {
  const Installation parts = Installation::find();
  bool canBuild = checkClang(parts);
  canBuild &= checkPlugin(parts, canBuild);
  canBuild &= checkFile("runtime", parts.runtime);
  canBuild &= checkFile("headers", parts.includes + "/kc/kc.h");
  checkLinker(parts);
  const Toolkit toolkit = Toolkit::find(options.setting("cuda-path"));
  checkPtxas(toolkit.ptxas);
  checkLibdevice(toolkit.libdevice);
  const bool haveGpu = checkDriver();
  const bool canCheckCuda = checkCudaChecker(parts, options.setting("cuda-path"));

  if (!canBuild) {
    outs() << "\nkernelc cannot build programs.\n";
    return ExitRejected;
  }
  outs() << "\nkernelc can build programs, and here they run on "
         << (haveGpu ? "the GPU" : "the CPU device") << ".\n";
  if (!canCheckCuda)
    outs() << "It cannot check CUDA files.\n";
  return ExitFine;
}

} // namespace kernelc
