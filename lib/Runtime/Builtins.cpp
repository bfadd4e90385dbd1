// Conversions to __bf16 that Clang calls and GCC 12's libgcc lacks.

#include <kc/device/half.h>

#include <bit>
#include <cstdint>

namespace {

/// The result travels in the low bits of a floating-point register. Returning a float puts it
/// there without naming __bf16, whose conversions might call these very functions.
float narrowed(double value) {
  return std::bit_cast<float>(std::uint32_t{kc::detail::narrow_float<8, 7>(value)});
}

} // namespace

extern "C" {
[[gnu::weak]] float __truncsfbf2(float value) { return narrowed(value); }
[[gnu::weak]] float __truncdfbf2(double value) { return narrowed(value); }
}
