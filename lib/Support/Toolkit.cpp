#include "kernelc/Support/Toolkit.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <cstdlib>

using namespace llvm;

namespace kernelc {

static std::string join(StringRef root, StringRef relative) {
  SmallString<128> path(root);
  sys::path::append(path, relative);
  return path.str().str();
}

/// Fills in the parts that `toolkit` lacks and `root` has.
static void searchRoot(Toolkit &toolkit, StringRef root) {
  if (root.empty())
    return;
  if (std::string path = join(root, "bin/ptxas");
      toolkit.ptxas.empty() && sys::fs::can_execute(path))
    toolkit.ptxas = path;
  // NVIDIA's installers, its wheels and conda use the first layout; Debian the second.
  for (StringRef folder : {"nvvm/libdevice", "lib/nvidia-cuda-toolkit/libdevice"})
    if (std::string path = join(join(root, folder), "libdevice.10.bc");
        toolkit.libdevice.empty() && sys::fs::is_regular_file(path))
      toolkit.libdevice = path;
}

static void searchPath(Toolkit &toolkit) {
  ErrorOr<std::string> ptxas = sys::findProgramByName("ptxas");
  if (!ptxas)
    return;
  if (toolkit.ptxas.empty())
    toolkit.ptxas = *ptxas;
  // What is on PATH is often a link into the toolkit.
  SmallString<128> target;
  if (!sys::fs::real_path(*ptxas, target))
    searchRoot(toolkit, sys::path::parent_path(sys::path::parent_path(target)));
}

Toolkit Toolkit::find(StringRef cudaPath) {
  Toolkit toolkit;
  if (!cudaPath.empty()) {
    searchRoot(toolkit, cudaPath);
    return toolkit;
  }
  searchRoot(toolkit, std::getenv("CUDA_HOME"));
  searchRoot(toolkit, std::getenv("CUDA_PATH"));
  searchPath(toolkit);
  searchRoot(toolkit, "/usr/local/cuda");
  searchRoot(toolkit, std::getenv("CONDA_PREFIX"));
  for (StringRef root : {"/opt/cuda", "/usr/lib/cuda", "/usr"})
    searchRoot(toolkit, root);
  return toolkit;
}

} // namespace kernelc
