// Libraries that hold one kernel for one target, such as "sm_90a" or "cpu".
#pragma once

#include "Cache.h"

#include <kc/exports.h>
#include <kc/host/device.h>

namespace kc::detail {

std::string target_of(Device device);
/// Those of KC_CACHE_TARGETS.
std::vector<std::string> other_targets();
/// For such a library. `what` and `key` leave out the target, and `prepare` gives only the
/// arguments that name the source and its own flags.
Recipe library_recipe(const std::string &what, std::vector<std::string> key, const Path &compiler,
                      const std::string &target, decltype(Recipe::prepare) prepare);

/// Finds or builds it. It stays loaded until the process ends.
const abi::Exports &load_cached(const Recipe &recipe);

} // namespace kc::detail
