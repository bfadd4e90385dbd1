// Compiled code runs only with the runtime of the release that compiled it.
#pragma once

#include <cstdint>

namespace kc::abi {

/// The major, minor and patch numbers, with three digits each. In every release, a `Kernel`, a
/// `Source` and an `Exports` start with this word.
inline constexpr std::uint32_t release = 2'000;

} // namespace kc::abi
