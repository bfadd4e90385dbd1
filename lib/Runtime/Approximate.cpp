// `kc::fast` for host code.
#include <kc/device/markers.h>

#include <cmath>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
float __kc_approximate(int function, float argument) noexcept {
  using enum kc::detail::Approximation;
  switch (static_cast<kc::detail::Approximation>(function)) {
  case exp2:
    return std::exp2(argument);
  case log2:
    return std::log2(argument);
  case sin:
    return std::sin(argument);
  case cos:
    return std::cos(argument);
  case tanh:
    return std::tanh(argument);
  case sqrt:
    return std::sqrt(argument);
  case rsqrt:
    return 1 / std::sqrt(argument);
  case reciprocal:
    return 1 / argument;
  }
  return NAN;
}
