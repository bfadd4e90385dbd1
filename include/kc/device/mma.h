// A warp's instructions for the tensor cores. They need sm_80 or the CPU device.
#pragma once

#include <kc/device/element.h>
#include <kc/device/half.h>
#include <kc/device/vec.h>

namespace kc::detail {

template <class T> inline constexpr abi::Scalar matrix_format = abi::Scalar::other;
template <> inline constexpr abi::Scalar matrix_format<f16> = abi::Scalar::f16;
template <> inline constexpr abi::Scalar matrix_format<bf16> = abi::Scalar::bf16;
template <> inline constexpr abi::Scalar matrix_format<float> = abi::Scalar::f32;
template <> inline constexpr abi::Scalar matrix_format<std::int8_t> = abi::Scalar::i8;
template <> inline constexpr abi::Scalar matrix_format<std::uint8_t> = abi::Scalar::u8;

template <class A, class B, class Sum>
concept Multipliable =
    matrix_format<A> != abi::Scalar::other && matrix_format<B> != abi::Scalar::other &&
    (std::is_integral_v<A> ? std::is_integral_v<B> && std::is_same_v<Sum, int>
                           : std::is_same_v<A, B> && std::is_same_v<Sum, float>);

template <class T> KC_INLINE Words to_words(const T &fragment) {
  std::uint32_t words[4] = {};
  __builtin_memcpy(words, &fragment, sizeof fragment);
  return Words{words[0], words[1], words[2], words[3]};
}

template <class T> KC_INLINE T from_words(Words words) {
  const std::uint32_t parts[] = {words[0], words[1], words[2], words[3]};
  return from_bits<T>(parts);
}

} // namespace kc::detail

namespace kc::warp {

/// `sum` plus the product of a matrix of 16 rows and one of 8 columns, whose inner axis has 32
/// bytes. Each lane passes and gets its fragments of PTX's `mma.sync.m16n8k*.row.col`. The hardware
/// reads a `float` operand as tf32, by dropping its low bits.
template <class A, class B, class Sum>
  requires detail::Multipliable<A, B, Sum>
KC_INLINE Vec<Sum, 4> mma(const Vec<A, static_cast<int>(16 / sizeof(A))> &a,
                          const Vec<B, static_cast<int>(8 / sizeof(B))> &b,
                          const Vec<Sum, 4> &sum) {
  return detail::from_words<Vec<Sum, 4>>(__kc_mma(
      static_cast<int>(detail::matrix_format<A>), static_cast<int>(detail::matrix_format<B>),
      detail::to_words(a), detail::to_words(b), detail::to_words(sum)));
}

/// PTX's `ldmatrix`: reads `Count` matrices of 8 rows of 16 bytes from shared memory. Lane 8m + r
/// names the start of row r of matrix m, which must be aligned to 16 bytes; the other lanes name
/// any such row. Of each matrix, lane 4r + c gets word c of row r, or of column r if `Transposed`.
template <int Count, bool Transposed = false, class T>
  requires((Count == 1 || Count == 2 || Count == 4) &&
           (Transposed ? sizeof(T) == 2 : 4 % sizeof(T) == 0))
KC_INLINE Vec<T, 4 * Count / sizeof(T)> load_matrix(const T &row) {
  return detail::from_words<Vec<T, 4 * Count / sizeof(T)>>(
      __kc_load_matrix(__builtin_addressof(row), abi::vector_bytes, Count, Transposed));
}

} // namespace kc::warp
