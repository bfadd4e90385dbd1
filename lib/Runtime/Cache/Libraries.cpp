#include "Libraries.h"

#include "../Release.h"
#include "../Text.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>

#include <dlfcn.h>
#include <unistd.h>

namespace kc::detail {
namespace {

/// A program does not export its runtime, so the dynamic linker cannot do this.
void bind_imports(const abi::Exports &exports) {
  static const abi::Import functions[] = {
#define KC_RUNTIME_FUNCTION(name) {#name, reinterpret_cast<void *>(&(name))},
#include "RuntimeFunctions.def"
  };
  for (const abi::Import &import : exports.imports) {
    const auto *found =
        std::ranges::find(functions, std::string_view(import.name), &abi::Import::name);
    if (found == std::end(functions))
      fail(Errc::compile, "a specialised kernel calls '%s', which this runtime lacks", import.name);
    const_cast<abi::Import &>(import).address = found->address;
  }
}

/// Null if another copy of the runtime, such as another Python module's, has taken that file.
const abi::Exports *open_library(const Path &path, const std::string &what) {
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto *exports = static_cast<const abi::Exports *>(
      library ? dlsym(library, abi::specialization_symbol) : nullptr);
  if (!exports)
    fail(Errc::compile, "cannot load %s: %s", what.c_str(), dlerror());
  check_release(exports->release, what.c_str());
  void *taker = nullptr;
  if (!std::atomic_ref(*exports->state).compare_exchange_strong(taker, library))
    return nullptr;
  bind_imports(*exports);
  return exports;
}

/// Loads each file once for this copy of the runtime.
const abi::Exports &load_library(const Path &path, const std::string &what) {
  static std::mutex mutex;
  static auto &loaded = *new std::map<Path, const abi::Exports *>;
  const std::scoped_lock lock(mutex);
  const abi::Exports *&exports = loaded[path];
  if (!exports)
    exports = open_library(path, what);
  while (!exports) {
    const TemporaryFolder folder(temporary_files() / "kernelc-");
    write_file(folder.path() / "kernel.so", read_file(path).value_or(""));
    exports = open_library(folder.path() / "kernel.so", what);
  }
  return *exports;
}

} // namespace

std::string target_of(Device device) {
  constexpr int hopper = 90, newest_arch = 121;
  if (!device.is_gpu())
    return "cpu";
  // A GPU that the compiler does not know runs the PTX of the newest that it does.
  const int arch = std::min(device.properties().arch, newest_arch);
  return text("sm_%d%s", arch, arch == hopper ? "a" : "");
}

std::vector<std::string> other_targets() {
  const char *others = std::getenv("KC_CACHE_TARGETS");
  std::istringstream listed(others ? others : "");
  std::vector<std::string> targets;
  for (std::string target; std::getline(listed, target, ',');)
    targets.push_back(target);
  return targets;
}

Recipe library_recipe(const std::string &what, std::vector<std::string> key, const Path &compiler,
                      const std::string &target, decltype(Recipe::prepare) prepare) {
  // Clang has given its own warnings before. kernelc's are about this very code.
  std::vector<std::string> flags = {"-shared", "-s", "-Wno-everything", "-Wl,-z,defs"};
  if (target == "cpu")
    flags.emplace_back("--no-gpu");
  else
    flags.insert(flags.end(), {"--no-cpu", "--arch=" + target});
  key.push_back(target);
  return {.what = what + " for " + target,
          .key = std::move(key),
          .compiler = compiler,
          .folder = {},
          .reads_include_variables = false,
          .output = "kernel.so",
          .prepare = [flags, prepare = std::move(prepare)](const Path &scratch) {
            std::vector<std::string> arguments = prepare(scratch);
            arguments.insert(arguments.begin(), flags.begin(), flags.end());
            return arguments;
          }};
}

const abi::Exports &load_cached(const Recipe &recipe) {
  for (;;) {
    const Path path = cached_library(recipe);
    try {
      return load_library(path, recipe.what);
    } catch (const Error &) {
      // Otherwise the entry has just been deleted.
      if (access(path.c_str(), F_OK) == 0)
        throw;
    }
  }
}

} // namespace kc::detail
