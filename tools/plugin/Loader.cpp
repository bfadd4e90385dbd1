// libKernelcPlugin.so, which Clang loads. It depends on nothing of LLVM's, so that it can tell a
// wrong Clang so; two versions of LLVM in one process would crash first.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>

[[noreturn]] static void fail(const std::string &message) {
  (void)std::fprintf(stderr, "kernelc: error: %s\n", message.c_str());
  std::_Exit(1);
}

static std::string describeHost() {
  // clang::getClangFullVersion(), which every Clang exports.
  void *function = dlsym(RTLD_DEFAULT, "_ZN5clang19getClangFullVersionB5cxx11Ev");
  return function ? reinterpret_cast<std::string (*)()>(function)() : "another program";
}

[[gnu::constructor]] static void loadCompiler() {
  if (!dlopen(KERNELC_CLANG_LIBRARY, RTLD_LAZY | RTLD_NOLOAD))
    fail("this plugin is for Clang " KERNELC_CLANG_VERSION
         " (with its shared " KERNELC_CLANG_LIBRARY "), but it was loaded into " +
         describeHost());

  Dl_info self{};
  dladdr(reinterpret_cast<void *>(&loadCompiler), &self);
  char *real = realpath(self.dli_fname, nullptr);
  std::string path = real ? real : self.dli_fname;
  std::free(real);
  path = path.substr(0, path.rfind('/') + 1) + KERNELC_COMPILER_LIBRARY;
  if (!dlopen(path.c_str(), RTLD_LAZY))
    fail(std::string("cannot load the rest of the plugin, which belongs beside it: ") + dlerror());
}
