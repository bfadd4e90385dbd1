#include "kernelc/Support/Toolkit.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <cstdlib>

using namespace llvm;

namespace kernelc {

static std::string joinPath(StringRef root, StringRef relative) {
  SmallString<128> path(root);
  sys::path::append(path, relative);
  return path.str().str();
}

/// The first of `files`, in the first toolkit that has one. `onPath`, unless it is empty, comes
/// ahead of all toolkits but those that the user names.
static std::string search(StringRef cudaPath, ArrayRef<StringRef> files, bool isProgram,
                          const std::string &onPath) {
  auto searchRoots = [&](ArrayRef<StringRef> roots) -> std::string {
    for (StringRef root : roots)
      for (StringRef file : files)
        if (std::string path = joinPath(root, file);
            !root.empty() &&
            (isProgram ? sys::fs::can_execute(path) : sys::fs::is_regular_file(path)))
          return path;
    return "";
  };
  if (!cudaPath.empty())
    return searchRoots({cudaPath});
  if (std::string path = searchRoots({std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH")});
      !path.empty())
    return path;
  // The Python package lists the folders in which wheels are installed.
  auto searchPackages = [&](ArrayRef<StringRef> packages) -> std::string {
    for (const StringRef folder : split(std::getenv("KC_PACKAGE_PATH"), ':'))
      for (const StringRef package : packages)
        if (std::string path = searchRoots({joinPath(folder, package)});
            !folder.empty() && !path.empty())
          return path;
    return "";
  };
  if (std::string path = searchPackages({"nvidia/cu13", "nvidia/cuda_nvcc"}); !path.empty())
    return path;
  if (!onPath.empty())
    return onPath;
  // What is on PATH is often a link into the toolkit.
  SmallString<128> ptxas;
  if (const ErrorOr<std::string> link = sys::findProgramByName("ptxas"))
    (void)sys::fs::real_path(*link, ptxas);
  const std::string path =
      searchRoots({sys::path::parent_path(sys::path::parent_path(ptxas)), "/usr/local/cuda",
                   std::getenv("CONDA_PREFIX"), "/opt/cuda", "/usr/lib/cuda", "/usr"});
  return path.empty() ? searchPackages({"triton/backends/nvidia"}) : path;
}

std::string Toolkit::findProgram(StringRef name, StringRef cudaPath) {
  const ErrorOr<std::string> onPath = sys::findProgramByName(name);
  return search(cudaPath, {joinPath("bin", name)}, /*isProgram=*/true, onPath ? *onPath : "");
}

std::string Toolkit::findHeaders(StringRef cudaPath) {
  // conda has them only under the name of the host's platform.
#ifdef __aarch64__
  constexpr StringRef ofPlatform = "targets/sbsa-linux/include/cuda_runtime.h";
#else
  constexpr StringRef ofPlatform = "targets/x86_64-linux/include/cuda_runtime.h";
#endif
  const std::string header =
      search(cudaPath, {"include/cuda_runtime.h", ofPlatform}, /*isProgram=*/false, "");
  return sys::path::parent_path(header).str();
}

Toolkit Toolkit::find(StringRef cudaPath) {
  // NVIDIA's installers, its wheels and conda use the first layout; Debian the second; Triton the
  // third.
  return {.ptxas = findProgram("ptxas", cudaPath),
          .libdevice =
              search(cudaPath,
                     {"nvvm/libdevice/libdevice.10.bc",
                      "lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc", "lib/libdevice.10.bc"},
                     /*isProgram=*/false, "")};
}

} // namespace kernelc
