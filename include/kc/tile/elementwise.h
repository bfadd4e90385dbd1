// Operators on tiles. They broadcast, and none can trap, since padding takes part in them.
#pragma once

#include <kc/tile/tile.h>

namespace kc {
namespace detail {

template <class A, class B> constexpr auto find_common() {
  using X = ElementOf<A>;
  using Y = ElementOf<B>;
  if constexpr (AnyTile<A> && !AnyTile<B> && is_real<X> == is_real<Y> && !std::is_same_v<X, bool>)
    return X();
  else if constexpr (AnyTile<B> && !AnyTile<A> && is_real<X> == is_real<Y> &&
                     !std::is_same_v<Y, bool>)
    return Y();
  else
    return Promoted<X, Y>();
}

/// The element type in which two operands meet. A scalar yields to a tile of its own kind.
template <class A, class B> using Common = decltype(find_common<A, B>());

template <class To, class T> KC_INLINE auto coerce(const T &operand) {
  if constexpr (AnyTile<T>)
    return kc::cast<To>(operand);
  else
    return fit<To>(operand);
}

template <class A, class B>
concept IntegerOperands = Operands<A, B> && std::is_integral_v<Common<A, B>>;

/// An operand of arithmetic that is done in `Wide`, on elements of `In`. A scalar is rounded to
/// `In` like a tile, unless it is out of that type's range.
template <class In, class Wide, class T> KC_INLINE auto to_operand(const T &operand) {
  if constexpr (AnyTile<T> || !is_real<In> || std::is_same_v<T, In>)
    return coerce<In>(operand);
  else if constexpr (std::is_same_v<In, Wide>)
    return convert<Wide>(operand);
  else
    return is_normal_in<In>(operand) ? convert<Wide>(convert<In>(operand)) : convert<Wide>(operand);
}

template <class Out, class In, class Wide, class F, class... T>
KC_INLINE auto apply_in(F function, const T &...operands) {
  return kc::map(
      [function](auto... values) { return convert<Out>(function(convert<Wide>(values)...)); },
      to_operand<In, Wide>(operands)...);
}

template <class T> KC_INLINE bool needs_double(const T &operand) {
  if constexpr (std::is_same_v<T, double>)
    return !is_normal_in<float>(operand) & (operand != 0) & is_finite(operand);
  else
    return false;
}

/// Applies `function` in the computed type of `In`, or in double if only that holds a scalar, and
/// rounds its result to `Out`.
template <class Out, class In, class F, class... T>
KC_INLINE auto apply(F function, const T &...operands) {
  if constexpr (std::is_same_v<Computed<In>, float> && (std::is_same_v<T, double> || ...))
    if ((needs_double(operands) || ...))
      return apply_in<Out, In, double>(function, operands...);
  return apply_in<Out, In, Computed<In>>(function, operands...);
}

template <class F, class A, class B> KC_INLINE auto arithmetic(F function, const A &a, const B &b) {
  return apply<Common<A, B>, Common<A, B>>(function, a, b);
}

/// An integer as a type whose arithmetic wraps.
template <class T> KC_INLINE auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>)
    return static_cast<std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>(value);
  else
    return value;
}

template <class T> KC_INLINE T divide(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (std::is_signed_v<T> && b == T(-1))
      return static_cast<T>(0 - wrapping(a));
    return b == 0 ? T() : static_cast<T>(a / b);
  } else {
    return a / b;
  }
}

template <class T> KC_INLINE T modulo(T a, T b) {
  return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? T() : static_cast<T>(a % b);
}

/// `a / b`, where many dividends share `b` and so the work on it: a product with the reciprocal,
/// and one correction, which leaves at most the last bit wrong. Scaling keeps the reciprocal of a
/// very large or small divisor in range.
KC_INLINE float divide_by_shared(float a, float b) {
  const float size = __builtin_fabsf(b);
  const float scale = size < 0x1p-100F ? 0x1p64F : size > 0x1p100F ? 0x1p-64F : 1;
  const float dividend = a * scale, divisor = b * scale, reciprocal = 1 / divisor;
  const float estimate = dividend * reciprocal;
  const float corrected =
      __builtin_fmaf(__builtin_fmaf(-estimate, divisor, dividend), reciprocal, estimate);
  // A zero's sign or an infinity would not survive the correction.
  return __builtin_islessgreater(corrected, estimate) ? corrected : estimate;
}

template <class T> KC_INLINE T shift_left(T a, T b) {
  return wrapping(b) < 8 * sizeof(T) ? static_cast<T>(wrapping(a) << b) : T();
}

template <class T> KC_INLINE T shift_right(T a, T b) {
  constexpr T last = 8 * sizeof(T) - 1;
  return static_cast<T>(wrapping(b) <= wrapping(last) ? a >> b : a >> last >> 1);
}

struct Plus {
  template <class T> KC_INLINE T operator()(T a, T b) const {
    return static_cast<T>(wrapping(a) + wrapping(b));
  }
};

/// A NaN wins, as in IEEE 754's maximum and minimum.
template <bool Largest> struct Extreme {
  template <class T> KC_INLINE T operator()(T a, T b) const {
#if __has_builtin(__builtin_elementwise_maximum)
    if constexpr (std::is_floating_point_v<T>)
      return Largest ? __builtin_elementwise_maximum(a, b) : __builtin_elementwise_minimum(a, b);
#endif
    return (a > b) == Largest ? a : b;
  }
};

} // namespace detail

// NOLINTBEGIN(bugprone-macro-parentheses): operators and concepts cannot stand in parentheses.
#define KC_TILE_OPERATOR(op, Requirement, result)                                                  \
  template <class A, class B>                                                                      \
    requires detail::Requirement<A, B>                                                             \
  KC_INLINE auto operator op(const A &left, const B &right) {                                      \
    return detail::arithmetic([](auto a, auto b) { return result; }, left, right);                 \
  }                                                                                                \
  template <detail::AnyTile A, class B>                                                            \
    requires detail::Requirement<A, B>                                                             \
  KC_INLINE A &operator op## = (A & left, const B &right) {                                        \
    return left = detail::expect_shape<A>(kc::cast<detail::ElementOf<A>>(left op right));          \
  }

#define KC_TILE_PREDICATE(op, In)                                                                  \
  template <class A, class B>                                                                      \
    requires detail::Operands<A, B>                                                                \
  KC_INLINE auto operator op(const A &left, const B &right) {                                      \
    using Common [[maybe_unused]] = detail::Common<A, B>;                                          \
    return detail::apply<bool, In>([](auto a, auto b) { return a op b; }, left, right);            \
  }
// NOLINTEND(bugprone-macro-parentheses)

namespace detail {

/// Broadcasts `tile` to the shape of `Wanted`. If it cannot be, the compiler says so.
template <class Wanted, class T> KC_INLINE Wanted expect_shape(const T &tile) {
  if constexpr (std::is_same_v<Wanted, T>)
    return tile;
  else
    return map_to<shape_of<Wanted>>(Identity(), tile);
}

template <class A, class B, class T> KC_INLINE T quotient(T a, T b) {
  if constexpr (std::is_same_v<T, float> && shape_of<B>.size() < shape_of<A, B>.size())
    return divide_by_shared(a, b);
  else
    return divide(a, b);
}

} // namespace detail

KC_TILE_OPERATOR(+, Operands, detail::Plus()(a, b))
KC_TILE_OPERATOR(-, Operands, detail::wrapping(a) - detail::wrapping(b))
KC_TILE_OPERATOR(*, Operands, (detail::wrapping(a)) * detail::wrapping(b))
KC_TILE_OPERATOR(/, Operands, (detail::quotient<A, B>(a, b)))
KC_TILE_OPERATOR(%, IntegerOperands, detail::modulo(a, b))
KC_TILE_OPERATOR(&, IntegerOperands, (a)&b)
KC_TILE_OPERATOR(|, IntegerOperands, a | b)
KC_TILE_OPERATOR(^, IntegerOperands, a ^ b)
KC_TILE_OPERATOR(<<, IntegerOperands, detail::shift_left(a, b))
KC_TILE_OPERATOR(>>, IntegerOperands, detail::shift_right(a, b))

KC_TILE_PREDICATE(==, Common)
KC_TILE_PREDICATE(!=, Common)
KC_TILE_PREDICATE(<, Common)
KC_TILE_PREDICATE(<=, Common)
KC_TILE_PREDICATE(>, Common)
KC_TILE_PREDICATE(>=, Common)
KC_TILE_PREDICATE(&&, bool)
KC_TILE_PREDICATE(||, bool)

#undef KC_TILE_OPERATOR
#undef KC_TILE_PREDICATE

template <detail::AnyTile T> KC_INLINE T operator+(const T &tile) { return tile; }

template <detail::AnyTile T> KC_INLINE T operator-(const T &tile) {
  using Element = detail::ElementOf<T>;
  return detail::apply<Element, Element>([](auto a) { return -detail::wrapping(a); }, tile);
}

template <detail::AnyTile T> KC_INLINE auto operator!(const T &tile) {
  return detail::apply<bool, bool>([](bool a) { return !a; }, tile);
}

template <detail::AnyTile T>
  requires std::is_integral_v<detail::ElementOf<T>>
KC_INLINE T operator~(const T &tile) {
  return tile ^ static_cast<detail::ElementOf<T>>(-1);
}

/// `a` where `condition` holds, else `b`. Any of the three may be a scalar.
template <class C, class A, class B>
  requires detail::Operands<C, A, B>
KC_INLINE auto select(const C &condition, const A &a, const B &b) {
  using T = detail::Common<A, B>;
  return kc::map([](auto holds, T x, T y) { return detail::convert<bool>(holds) ? x : y; },
                 condition, detail::coerce<T>(a), detail::coerce<T>(b));
}

template <class A, class B>
  requires detail::Operands<A, B>
KC_INLINE auto max(const A &a, const B &b) {
  return detail::arithmetic(detail::Extreme<true>(), a, b);
}

template <class A, class B>
  requires detail::Operands<A, B>
KC_INLINE auto min(const A &a, const B &b) {
  return detail::arithmetic(detail::Extreme<false>(), a, b);
}

template <class T, class Low, class High>
  requires detail::Operands<T, Low, High>
KC_INLINE auto clamp(const T &value, const Low &low, const High &high) {
  return kc::min(kc::max(value, low), high);
}

} // namespace kc
