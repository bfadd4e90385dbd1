#pragma once

#include <string>
#include <string_view>

namespace kc::detail {

/// BLAKE2b with 128 bits, as 32 hexadecimal digits.
std::string digest(std::string_view bytes);

} // namespace kc::detail
