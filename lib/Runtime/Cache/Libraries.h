// Libraries that hold one kernel for one target, such as "sm_90a" or "cpu".
#pragma once

#include "Cache.h"

#include <kc/exports.h>
#include <kc/host/device.h>

namespace kc::detail {

std::string target_of(Device device);
/// Those of KC_CACHE_TARGETS.
std::vector<std::string> other_targets();
/// The arguments of `kernelc build` for such a library, but for its source.
std::vector<std::string> library_flags(const std::string &target);

/// Finds or builds it. It stays loaded until the process ends.
const abi::Exports &load_cached(const Recipe &recipe);

} // namespace kc::detail
