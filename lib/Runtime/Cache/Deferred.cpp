#include "Deferred.h"

#include "../State.h"
#include "../Text.h"
#include "Digest.h"
#include "Fields.h"

namespace kc::detail {
namespace {

Recipe recipe_for(const abi::Kernel &kernel, const std::string &target, bool every_form) {
  const abi::Deferred &deferred = *kernel.deferred;
  const std::string_view code(deferred.code.data, deferred.code.size);
  const auto prepare = [&deferred, code, every_form](const Path &scratch) {
    std::string fields;
    append_field(fields, code);
    for (const abi::Place &place : deferred.places)
      fields += join_fields({place.file, std::to_string(place.line), std::to_string(place.column)});
    write_file(scratch / "kernel", fields);
    write_file(scratch / "empty.cpp", "");
    std::vector<std::string> arguments = {"empty.cpp", "-fplugin-arg-kernelc-specialize",
                                          "-fplugin-arg-kernelc-deferred=kernel"};
    if (!every_form)
      arguments.emplace_back("-fplugin-arg-kernelc-fastest-form");
    return arguments;
  };
  return library_recipe(text("kernel '%s'", kernel.name),
                        {"deferred", digest(code), every_form ? "every form" : "fastest form"},
                        deferred.compiler, target, prepare);
}

/// A library's kernel, whose sites name this module's places.
struct PlacedKernel {
  PlacedKernel(const abi::Kernel &compiled, const abi::Deferred &deferred)
      : sites(compiled.module->sites.begin(), compiled.module->sites.end()),
        module(*compiled.module), kernel(compiled) {
    for (abi::Site &site : sites)
      if (site.line > 0) {
        const abi::Place &place = deferred.places[site.line - 1];
        site.file = place.file;
        site.line = place.line;
      }
    module.sites.data = sites.data();
    kernel.module = &module;
  }

  std::vector<abi::Site> sites;
  abi::Module module;
  abi::Kernel kernel;
};

struct Versions {
  /// By device, with the fastest form and with all.
  std::atomic<const abi::Kernel *> fastest[2 * max_devices], whole[2 * max_devices];
};

} // namespace

const abi::Kernel &compile_deferred(const abi::Kernel &kernel, const std::string &target,
                                    bool every_form) {
  for (const std::string &other : other_targets())
    for (const bool every : {false, true})
      cached_library(recipe_for(kernel, other, every));
  const abi::Exports &exports = load_cached(recipe_for(kernel, target, every_form));
  return (new PlacedKernel(*static_cast<const abi::Kernel *>(exports.entries[0]), *kernel.deferred))
      ->kernel;
}

} // namespace kc::detail

const kc::abi::Kernel *kc_compile_deferred(const kc::abi::Kernel *kernel, void *device,
                                           bool every_form) {
  using namespace kc::detail;
  auto *state = static_cast<DeviceState *>(device);
  auto &versions = descriptor_state<Versions>(kernel->state);
  if (const kc::abi::Kernel *whole = versions.whole[state->index])
    return whole;
  auto &wanted = (every_form ? versions.whole : versions.fastest)[state->index];
  // Two threads may both get here, and then load the same library.
  if (!wanted) [[unlikely]]
    wanted = &compile_deferred(*kernel, target_of(kc::Device(state)), every_form);
  return wanted;
}
