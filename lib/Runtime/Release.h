// The runtime's check of what it is given to run.
#pragma once

#include <cstdint>

namespace kc::detail {

/// As `kernelc --version` gives it.
extern const char *const release_name;

/// Refuses `what` unless `release`, the first word of its descriptor, is `abi::release`.
void check_release(std::uint32_t release, const char *what);

} // namespace kc::detail
