// The tensor cores' product, for the CPU device.

#include "Formats.h"

#include <cstring>

namespace kc::detail {
namespace {

/// What one lane hands in.
struct Fragments {
  std::uint32_t a[4], b[2];
};

/// Lanes 4g to 4g + 3 hold rows g and g + 8 on the left, and column g on the right.
template <class Sum, unsigned PerWord>
void accumulate(const Fragments *lanes, unsigned lane, abi::Scalar left, abi::Scalar right,
                void *sums) {
  constexpr unsigned depth = 8 * PerWord;
  Sum rows[2][depth], columns[2][depth];
  for (unsigned which = 0; which < 2; ++which) {
    for (unsigned k = 0; k < depth; ++k) {
      const unsigned holder = k / PerWord % 4, upper = k / (4 * PerWord);
      rows[which][k] =
          decode<Sum>(lanes[lane / 4 * 4 + holder].a[which + 2 * upper], k % PerWord, left);
      columns[which][k] =
          decode<Sum>(lanes[(lane % 4 * 2 + which) * 4 + holder].b[upper], k % PerWord, right);
    }
  }
  Sum totals[4];
  std::memcpy(totals, sums, sizeof totals);
  for (unsigned k = 0; k < depth; ++k)
    for (unsigned each = 0; each < 4; ++each)
      totals[each] += rows[each / 2][k] * columns[each % 2][k];
  std::memcpy(sums, totals, sizeof totals);
}

} // namespace
} // namespace kc::detail

void kc_cpu_mma(const void *fragments, std::int32_t lane, std::uint32_t a_format,
                std::uint32_t b_format, void *sum) {
  using kc::abi::Scalar;
  using kc::detail::accumulate;
  const auto *lanes = static_cast<const kc::detail::Fragments *>(fragments);
  const auto left = static_cast<Scalar>(a_format), right = static_cast<Scalar>(b_format);
  if (left == Scalar::f32)
    accumulate<float, 1>(lanes, lane, left, right, sum);
  else if (left == Scalar::f16 || left == Scalar::bf16)
    accumulate<float, 2>(lanes, lane, left, right, sum);
  else
    accumulate<std::uint32_t, 4>(lanes, lane, left, right, sum);
}

void kc_cpu_double_mma(const double *fragments, std::int32_t lane, double *sum) {
  constexpr std::ptrdiff_t per_lane = 6, first_right = 4;
  for (std::ptrdiff_t k = 0; k < 8; ++k)
    for (std::ptrdiff_t each = 0; each < 4; ++each) {
      const double *row = fragments + per_lane * (std::ptrdiff_t{lane} / 4 * 4 + k % 4);
      const double *column =
          fragments + per_lane * ((std::ptrdiff_t{lane} % 4 * 2 + each % 2) * 4 + k % 4);
      sum[each] = __builtin_fma(row[each / 2 + k / 4 * 2], column[first_right + k / 4], sum[each]);
    }
}
