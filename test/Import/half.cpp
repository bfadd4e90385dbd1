// kc::f16 and kc::bf16: every value and every rounding boundary, on the host and on the device.
// RUN: %run %s

#include "agree.h"

#include <array>
#include <bit>
#include <limits>

using test::agree, test::check, test::check_equal, test::mix;

/// The value of a positive bit pattern, from the format's definition.
template <class Half> double value_of(int bits) {
  using Limits = std::numeric_limits<Half>;
  const int unit = 1 << (Limits::digits - 1), exponent = bits / unit;
  return std::ldexp(bits % unit + (exponent > 0 ? unit : 0),
                    std::max(exponent, 1) - 1 + Limits::min_exponent - Limits::digits);
}

/// The neighbours of `middle` in its own type, and then itself, negated.
template <class Half, class Wide> std::array<int, 3> round_around(Wide middle) {
  using Bits = std::conditional_t<sizeof(Wide) == 4, std::int32_t, std::int64_t>;
  auto step = [=](int by) { return std::bit_cast<Wide>(std::bit_cast<Bits>(middle) + by); };
  return {Half(step(-1)).bits(), Half(step(1)).bits(), Half(-middle).bits() ^ 0x8000};
}

template <class Half> void exhaust() {
  using Limits = std::numeric_limits<Half>;
  const int finite = Limits::infinity().bits();
  for (int bits = 0; bits < finite; ++bits) {
    const double value = value_of<Half>(bits), middle = (value + value_of<Half>(bits + 1)) / 2;
    const std::array want{bits, bits + 1, bits + bits % 2};
    check_equal(static_cast<double>(Half::from_bits(bits)), value);
    check_equal(round_around<Half>(middle), want);
    check_equal(round_around<Half>(static_cast<float>(middle)), want);
  }
  check_equal(Half(1) + Limits::epsilon(), Half::from_bits(Half(1).bits() + 1));
  check(Limits::max() * Half(2) == Limits::infinity() && Limits::lowest() < -Limits::min());
  const Half nan = Limits::quiet_NaN();
  check(nan != Limits::quiet_NaN());

  agree(
      [](int bits) {
        const Half x = Half::from_bits(bits), y = Half::from_bits(bits * 31 % 0x7000 + 1);
        if (x != Half::from_bits(bits))
          return mix(Half(static_cast<float>(x)) == x, x < y);
        const double next = static_cast<double>(Half::from_bits(bits + 1));
        const double middle = (static_cast<double>(x) + next) / 2;
        return mix(std::bit_cast<unsigned>(static_cast<float>(x)), (x + y).bits(), (x - y).bits(),
                   (x * y).bits(), (x / y).bits(), x < y, x >= y, Half(bits - 30000).bits(),
                   kc::f16(x).bits(), kc::bf16(x).bits(),
                   std::isfinite(middle) ? test::mix_all(round_around<Half>(middle)) : 0,
                   std::isfinite(middle) ? test::mix_all(round_around<Half, float>(middle)) : 0);
      },
      1 << 16);
}

int main() {
  exhaust<kc::f16>();
  exhaust<kc::bf16>();
  return test::finish();
}
