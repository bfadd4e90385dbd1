#include "Specialize.h"

#include "../Release.h"
#include "../State.h"
#include "../Text.h"
#include "Digest.h"
#include "Fields.h"
#include "Libraries.h"

#include <kc/host/specialize.h>

#include <algorithm>
#include <climits>

namespace kc::detail {
namespace {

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

Recipe recipe_for(const Specialization &request, const std::string &target) {
  const abi::Source &source = *request.source;
  check_release(source.release, request.what.c_str());
  const std::string_view snapshot(source.snapshot.data, source.snapshot.size);
  const auto prepare = [&request, snapshot](const Path &scratch) {
    const std::vector<std::string_view> parts = split_fields(snapshot);
    const std::string file = "specialization.cpp";
    write_file(scratch / file, "#include \"kernelc-source\"\n" + request.after);
    std::vector<std::string> arguments = {file, "-Xclang", "-ivfsoverlay", "-Xclang"};
    arguments.push_back(
        write_overlay(scratch, split_fields(parts.at(2)), split_fields(parts.at(3))));
    arguments.push_back("-fplugin-arg-kernelc-header=kernelc-source=" + std::string(parts.at(0)));
    arguments.push_back("-fplugin-arg-kernelc-specialize=" + request.site);
    arguments.push_back("-DKC_SPECIALIZED_WORDS=" + request.words);

    for (const std::string_view flag : split_fields(parts.at(1)))
      arguments.emplace_back(flag);
    return arguments;
  };
  return library_recipe(request.what,
                        {"kernel", digest(snapshot), request.site, request.words, request.after},
                        request.compiler, target, prepare);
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
      {what, origin.source, origin.source->compiler, origin.site, definition, ""},
      target_of(device));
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

const abi::Exports &load_specialization(const Specialization &request, const std::string &target) {
  for (const std::string &other : other_targets())
    cached_library(recipe_for(request, other));
  return load_cached(recipe_for(request, target));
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
