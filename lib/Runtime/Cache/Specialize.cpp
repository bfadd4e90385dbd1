#include "Specialize.h"

#include "../Release.h"
#include "../State.h"
#include "../Text.h"
#include "Cache.h"
#include "Digest.h"
#include "Fields.h"

#include <kc/host/specialize.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <sstream>

#include <dlfcn.h>
#include <unistd.h>

namespace kc::detail {
namespace {

constexpr int hopper = 90, newest_arch = 121;

std::string target_of(Device device) {
  if (!device.is_gpu())
    return "cpu";
  // A GPU that the compiler does not know runs the PTX of the newest that it does.
  const int arch = std::min(device.properties().arch, newest_arch);
  return text("sm_%d%s", arch, arch == hopper ? "a" : "");
}

std::string quoted_for_yaml(std::string_view plain) {
  std::string result = "\"";
  for (const char letter : plain)
    if ((letter >= 0 && letter < ' ') || letter == '"' || letter == '\\')
      result += text("\\x%02x", letter);
    else
      result += letter;
  return result + '"';
}

/// Writes the snapshot's files, and an overlay that shows them to Clang at their old paths and
/// hides whatever has since appeared at the `absent` ones.
Path write_overlay(const Path &scratch, const std::vector<std::string_view> &files,
                   const std::vector<std::string_view> &absent) {
  std::string overlay = "{'version': 0, 'use-external-names': false, 'roots': [\n";
  const auto redirect = [&](std::string_view from, const Path &to) {
    overlay += "{'type': 'file', 'name': " + quoted_for_yaml(from) +
               ", 'external-contents': " + quoted_for_yaml(to.native()) + "},\n";
  };
  for (std::size_t i = 0; i + 1 < files.size(); i += 2) {
    // Two paths to one file must lead to one again, for `#pragma once`.
    const Path copy = scratch / digest(files[i + 1]);
    write_file(copy, files[i + 1]);
    redirect(files[i], copy);
  }
  for (const std::string_view path : absent)
    redirect(path, scratch / "absent");
  Path path = scratch / "overlay.yaml";
  write_file(path, overlay + "]}\n");
  return path;
}

Path library_for(const Specialization &request, const std::string &target) {
  const abi::Source &source = *request.source;
  check_release(source.release, request.what.c_str());
  const std::string_view snapshot(source.snapshot.data, source.snapshot.size);
  const auto prepare = [&](const Path &scratch) {
    const std::vector<std::string_view> parts = split_fields(snapshot);
    const std::string file = "specialization.cpp";
    write_file(scratch / file, "#include \"kernelc-source\"\n" + request.after);
    std::vector<std::string> arguments = {file,          "-shared", "-s",           "-w",
                                          "-Wl,-z,defs", "-Xclang", "-ivfsoverlay", "-Xclang"};
    arguments.push_back(
        write_overlay(scratch, split_fields(parts.at(2)), split_fields(parts.at(3))));
    arguments.push_back("-fplugin-arg-kernelc-header=kernelc-source=" + std::string(parts.at(0)));
    arguments.push_back("-fplugin-arg-kernelc-specialize=" + request.site);
    arguments.push_back("-DKC_SPECIALIZED_WORDS=" + request.words);
    if (target == "cpu")
      arguments.emplace_back("--no-gpu");
    else
      arguments.insert(arguments.end(), {"--no-cpu", "--arch=" + target});
    for (const std::string_view flag : split_fields(parts.at(1)))
      arguments.emplace_back(flag);
    return arguments;
  };
  return cached_library(
      {.what = request.what + " for " + target,
       .key = {"kernel", digest(snapshot), request.site, request.words, request.after, target},
       .compiler = request.compiler,
       .folder = {},
       .reads_include_variables = false,
       .output = "kernel.so",
       .prepare = prepare});
}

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

/// A kernel that an origin has loaded.
struct Instance {
  const Instance *next;
  int arch;
  std::vector<std::int64_t> words;
  abi::Thunk call;
};

struct Instances {
  const Instance *find(int arch, abi::Array<std::int64_t> words) const {
    const Instance *instance = newest.load(std::memory_order_acquire);
    while (instance && (instance->arch != arch || !std::ranges::equal(instance->words, words)))
      instance = instance->next;
    return instance;
  }

  std::atomic<const Instance *> newest = nullptr;
};

const Instance &add_instance(Instances &instances, const abi::Origin &origin, Device device,
                             abi::Array<std::int64_t> words) {
  std::string definition;
  for (const std::int64_t word : words)
    definition += text(" static_cast<long>(%luUL),", static_cast<std::uint64_t>(word));
  std::string what = text("the kernel that %s launches", origin.place);
  if (words.size > 0)
    what += " with " + list_text(words.data, static_cast<int>(words.size));
  const abi::Exports &exports = load_specialization(
      {what, origin.source, origin.source->compiler, origin.site, definition, ""}, device);
  // Two threads may both get here, and then add the same library twice.
  auto *instance =
      new Instance{instances.newest.load(),
                   device.properties().arch,
                   {words.begin(), words.end()},
                   reinterpret_cast<abi::Thunk>(const_cast<void *>(exports.entries[1]))};
  while (!instances.newest.compare_exchange_weak(instance->next, instance)) {
  }
  return *instance;
}

} // namespace

const abi::Exports &load_specialization(const Specialization &request, Device device) {
  const char *others = std::getenv("KC_CACHE_TARGETS");
  std::istringstream targets(others ? others : "");
  for (std::string target; std::getline(targets, target, ',');)
    library_for(request, target);

  for (;;) {
    const Path path = library_for(request, target_of(device));
    try {
      return load_library(path, request.what);
    } catch (const Error &) {
      // Otherwise the entry has just been deleted.
      if (access(path.c_str(), F_OK) == 0)
        throw;
    }
  }
}

std::int64_t checked_width(Index width) {
  if (width != whole && (width < 1 || width > INT_MAX))
    fail(Errc::contract, "a tile's extent is a positive int or kc::whole, not %ld", width);
  return width;
}

void launch_specialized(StreamState *stream, abi::Origin *origin, const AnyShape &shape,
                        abi::Array<std::int64_t> words, void *const *arguments) {
  if (!origin)
    fail(Errc::compile, "a file that launches a specialised kernel must be compiled by kernelc");
  const Device device(&stream->device);
  auto &instances = descriptor_state<Instances>(&origin->state);
  const Instance *instance = instances.find(stream->device.properties.arch, words);
  if (!instance) [[unlikely]]
    instance = &add_instance(instances, *origin, device, words);
  auto call = [&] { instance->call(arguments); };
  launch(stream, {shape}, Action(call));
}

} // namespace kc::detail
