// Matrix products.
#pragma once

#include <kc/tile/tile.h>

namespace kc {

/// As `mma`'s last argument: round `float` operands to 10 bits of mantissa, for the tensor cores.
inline constexpr struct Tf32 {
} tf32;

/// As `mma`'s last argument: let Hopper's tensor cores add products of 8-bit floats straight to the
/// sum. That is faster, but they keep only about 14 bits of it.
inline constexpr struct NarrowSum {
} narrow_sum;

namespace detail {

template <class A, class B, class Sum>
KC_INLINE Sum multiply(const A &a, const B &b, const Sum &sum, bool relaxed = false) {
  return TileAccess::wrap<Sum>(__kc_tile_mma(TileAccess::handle(a), TileAccess::handle(b),
                                             TileAccess::handle(sum), relaxed));
}

template <class... T>
concept Float8Tiles = ((is_real<ElementOf<T>> && sizeof(ElementOf<T>) == 1) && ...);

/// Either 16-bit float holds every 8-bit one exactly.
template <class T, class Other>
using Multiplied =
    std::conditional_t<is_real<T> && sizeof(T) == 1,
                       std::conditional_t<std::is_same_v<Other, bf16>, bf16, f16>, T>;

template <class T>
inline constexpr bool is_byte = scalar_of<T> == abi::Scalar::i8 || scalar_of<T> == abi::Scalar::u8;

KC_INLINE float round_to_tf32(float value) {
  const auto bits = __builtin_bit_cast(std::uint32_t, value);
  return __builtin_bit_cast(float,
                            __builtin_isnan(value) ? 0x7fc00000U : (bits + 0x1000U) & ~0x1fffU);
}

} // namespace detail

/// `a @ b + sum` on the last two axes; the others broadcast to those of `sum`. Operands of 16-bit
/// or 8-bit floats, bytes with an `int` sum, and any with a `double` sum use the tensor cores.
/// Others are converted to the type of `sum`.
template <detail::AnyTile A, detail::AnyTile B, class T, int... Extents>
KC_INLINE Tile<T, Extents...> mma(const A &a, const B &b, const Tile<T, Extents...> &sum) {
  using X = detail::Multiplied<detail::ElementOf<A>, detail::ElementOf<B>>;
  using Y = detail::Multiplied<detail::ElementOf<B>, detail::ElementOf<A>>;
  using Wide = std::conditional_t<std::is_same_v<T, bool>, int, detail::Computed<T>>;
  if constexpr (std::is_same_v<Wide, float> && detail::Float8Tiles<A, B>)
    return kc::cast<T>(detail::multiply(a, b, kc::cast<Wide>(sum)));
  else if constexpr ((std::is_same_v<Wide, float> && std::is_same_v<X, Y> && detail::is_real<X> &&
                      sizeof(X) == 2) ||
                     (std::is_same_v<Wide, int> && detail::is_byte<X> && detail::is_byte<Y>))
    return kc::cast<T>(detail::multiply(kc::cast<X>(a), kc::cast<Y>(b), kc::cast<Wide>(sum)));
  else if constexpr (std::is_same_v<T, double> && std::is_same_v<X, float> &&
                     std::is_same_v<Y, float>)
    return detail::multiply(a, b, sum);
  else
    return kc::cast<T>(detail::multiply(kc::cast<Wide>(a), kc::cast<Wide>(b), kc::cast<Wide>(sum)));
}

template <int... A, int... B, int... Extents>
KC_INLINE Tile<float, Extents...> mma(const Tile<float, A...> &a, const Tile<float, B...> &b,
                                      const Tile<float, Extents...> &sum, Tf32) {
  return detail::multiply(kc::map(detail::round_to_tf32, a), kc::map(detail::round_to_tf32, b), sum,
                          true);
}

template <detail::AnyTile A, detail::AnyTile B, int... Extents>
  requires detail::Float8Tiles<A, B>
KC_INLINE Tile<float, Extents...> mma(const A &a, const B &b, const Tile<float, Extents...> &sum,
                                      NarrowSum) {
  return detail::multiply(a, b, sum, true);
}

} // namespace kc
