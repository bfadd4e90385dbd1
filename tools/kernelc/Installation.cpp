#include "Installation.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

using namespace llvm;

namespace kernelc {

static std::string findClang() {
  if (!sys::fs::can_execute(KERNELC_CLANG))
    if (auto onPath = sys::findProgramByName(("clang++-" + Twine(LLVM_VERSION_MAJOR)).str()))
      return *onPath;
  return KERNELC_CLANG;
}

/// The folder that `path` is in, after following links.
static std::string realFolder(const Twine &path) {
  SmallString<128> real;
  if (sys::fs::real_path(path, real))
    real = path.str();
  return sys::path::parent_path(real).str();
}

Installation Installation::find() {
  const std::string prefix = sys::path::parent_path(realFolder("/proc/self/exe")).str();
  // A wheel has a Clang of its own, which is its linker too.
  const std::string own = prefix + "/lib/kernelc-clang";
  const bool hasOwn = sys::fs::exists(prefix + "/sysroot");
  const std::string clang = hasOwn ? own : findClang();
  return {.clang = clang,
          .lld = hasOwn ? own : realFolder(clang) + "/ld.lld",
          .plugin = prefix + "/lib/libKernelcPlugin.so",
          .runtime = prefix + "/lib/libKernelcRuntime.a",
          .python = prefix + "/lib/libKernelcPython.a",
          .includes = realFolder(prefix + "/include/kc"),
          .package = prefix + "/lib/cmake/Kernelc",
          .cudaChecker = prefix + "/lib/kernelc-cuda",
          .debuggerScript = prefix + "/lib/kernelc-gdb.py"};
}

} // namespace kernelc
