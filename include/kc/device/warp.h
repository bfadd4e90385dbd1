// Collectives over the 32 threads of a warp. All 32 must take part. Only `sync` orders memory.
#pragma once

#include <kc/device/markers.h>

#include <type_traits>

namespace kc::detail {

/// Shuffles the bytes of `value` from `Offset` on, a word at a time.
template <Shuffle Mode, int Lanes, unsigned Offset = 0, class T>
KC_INLINE T shuffle(T value, int operand) {
  static_assert(BitwiseCopyable<T>, "a shuffled value must be trivially copyable");
  // The checker follows an integer only as a whole.
  if constexpr (std::is_integral_v<T> && sizeof(T) == 8)
    return static_cast<T>(__kc_shuffle64(static_cast<int>(Mode), value, operand, Lanes));
  constexpr unsigned size = sizeof(T) - Offset < 4 ? sizeof(T) - Offset : 4;
  unsigned char *bytes = reinterpret_cast<unsigned char *>(__builtin_addressof(value)) + Offset;
  std::uint32_t word = 0;
  __builtin_memcpy(&word, bytes, size);
  word = __kc_shuffle(static_cast<int>(Mode), word, operand, Lanes);
  __builtin_memcpy(bytes, &word, size);
  if constexpr (Offset + size < sizeof(T))
    return shuffle<Mode, Lanes, Offset + size>(value, operand);
  else
    return value;
}

struct Add {
  template <class T> KC_INLINE T operator()(T a, T b) const { return a + b; }
};
/// Whether the checker knows what sums of these are.
template <class T, class Combine = Add>
concept IntegerSum =
    std::is_same_v<Combine, Add> && std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);

/// Gives back `sum`, and tells the checker that it is that sum of the values of `Lanes` lanes, or
/// for 0 of the block.
template <Prefix Which, int Lanes, class Combine = Add, class T>
KC_INLINE T known_as(T sum, T value) {
  if constexpr (!IntegerSum<T, Combine>)
    return sum;
  else if constexpr (sizeof(T) == 4)
    return static_cast<T>(__kc_prefix_sum32(static_cast<int>(Which), value, sum, Lanes));
  else
    return static_cast<T>(__kc_prefix_sum64(static_cast<int>(Which), value, sum, Lanes));
}

template <class T> KC_INLINE constexpr bool is_nan(const T &value) {
  return !(value <= value); // NOLINT(misc-redundant-expression)
}

/// Of floating-point numbers, these two pass over a NaN, as `fmin` and `fmax` do.
struct Min {
  template <class T> KC_INLINE constexpr T operator()(T a, T b) const {
    if constexpr (std::is_same_v<T, float>)
      return __builtin_fminf(a, b);
    else
      return b < a || is_nan(a) ? b : a;
  }
};
struct Max {
  template <class T> KC_INLINE constexpr T operator()(T a, T b) const {
    if constexpr (std::is_same_v<T, float>)
      return __builtin_fmaxf(a, b);
    else
      return a < b || is_nan(a) ? b : a;
  }
};

} // namespace kc::detail

namespace kc::warp {

inline constexpr int size = abi::warp_size;

KC_INLINE int lane() { return __kc_lane(); }

KC_INLINE void sync() { __kc_warp_barrier(size); }

/// Each run of `Size` lanes, as a small warp of its own: its lanes make each call together, and the
/// other groups need not. A `Combine` must be associative, and gets the lower lanes' value first.
template <int Size> struct Group {
  static_assert(Size >= 1 && Size <= warp::size && (Size & (Size - 1)) == 0,
                "a group has 1, 2, 4, 8, 16 or 32 lanes");
  static constexpr int size = Size;

  /// This thread's place in its group.
  KC_INLINE static int lane() { return Size == warp::size ? warp::lane() : warp::lane() % Size; }

  KC_INLINE static void sync() { __kc_warp_barrier(Size); }

  /// The `value` of lane `source`, modulo the size.
  template <class T> KC_INLINE static T shuffle(T value, int source) {
    return detail::shuffle<detail::Shuffle::index, Size>(value, source & (Size - 1));
  }
  /// The `value` of the lane `distance` below, or this lane's own if there is none.
  template <class T> KC_INLINE static T shuffle_up(T value, int distance) {
    const T other = detail::shuffle<detail::Shuffle::up, Size>(value, distance);
    return is_within(distance) ? other : value;
  }
  /// The `value` of the lane `distance` above, or this lane's own if there is none.
  template <class T> KC_INLINE static T shuffle_down(T value, int distance) {
    const T other = detail::shuffle<detail::Shuffle::down, Size>(value, distance);
    return is_within(distance) ? other : value;
  }
  /// The `value` of lane `lane() ^ mask`, modulo the size.
  template <class T> KC_INLINE static T shuffle_xor(T value, int mask) {
    return detail::shuffle<detail::Shuffle::butterfly, Size>(
        value, Size == warp::size ? mask : mask & (Size - 1));
  }

  /// Bit i is lane i's `predicate`.
  KC_INLINE static std::uint32_t ballot(bool predicate) { return __kc_ballot(predicate, Size); }
  KC_INLINE static bool any(bool predicate) { return ballot(predicate) != 0; }
  KC_INLINE static bool all(bool predicate) { return ballot(predicate) == everyone; }
  KC_INLINE static int count(bool predicate) { return __builtin_popcount(ballot(predicate)); }
  /// Bit i says whether lane i's `value` equals this lane's.
  template <class T> KC_INLINE static std::uint32_t match(T value) {
    if constexpr ((std::is_integral_v<T> || std::is_enum_v<T>) && sizeof(T) <= 8) {
      return __kc_match(__builtin_bit_cast(detail::Bits<sizeof(T)>, value), 8 * sizeof(T), Size);
    } else {
      std::uint32_t peers = 0;
      for (int source = 0; source < Size; ++source)
        peers |= std::uint32_t{shuffle(value, source) == value} << source;
      return peers;
    }
  }

  /// The same for the low `Bits` of `value`. It is faster for few bits.
  template <int Bits> KC_INLINE static std::uint32_t match_bits(std::uint32_t value) {
    static_assert(Bits >= 1 && Bits <= 32, "a match compares 1 to 32 bits");
    return __kc_match(value & ~std::uint32_t{0} >> (32 - Bits), Bits, Size);
  }

  /// All the lanes' values combined, in every lane.
  template <class T, class Combine> KC_INLINE static T reduce(T value, Combine combine) {
    return reduce_from<1, false>(value, combine);
  }
  template <class T> KC_INLINE static T sum(T value) {
    return detail::known_as<detail::Prefix::total, Size>(
        reduce_numbers(value, detail::Add(), Reduction::add), value);
  }
  template <class T> KC_INLINE static T min(T value) {
    return reduce_numbers(value, detail::Min(),
                          std::is_signed_v<T> ? Reduction::min_signed : Reduction::min_unsigned);
  }
  template <class T> KC_INLINE static T max(T value) {
    return reduce_numbers(value, detail::Max(),
                          std::is_signed_v<T> ? Reduction::max_signed : Reduction::max_unsigned);
  }

  /// The values of the lanes up to this one, combined.
  template <class T, class Combine = detail::Add>
  KC_INLINE static T inclusive_scan(T value, Combine combine = {}) {
    return detail::known_as<detail::Prefix::inclusive, Size, Combine>(scan_from<1>(value, combine),
                                                                      value);
  }
  /// `initial` and the values of the lanes before this one, combined.
  template <class T, class Combine = detail::Add>
  KC_INLINE static T exclusive_scan(T value, std::type_identity_t<T> initial = T(),
                                    Combine combine = {}) {
    const T inclusive = scan_from<1>(value, combine);
    if constexpr (detail::IntegerSum<T, Combine>) {
      return initial +
             detail::known_as<detail::Prefix::exclusive, Size>(T(inclusive - value), value);
    } else {
      const T before = detail::shuffle<detail::Shuffle::up, Size>(inclusive, 1);
      return lane() == 0 ? initial : combine(initial, before);
    }
  }

private:
  static constexpr std::uint32_t everyone = ~std::uint32_t{0} >> (warp::size - Size);

  using Reduction = detail::Reduction;

  KC_INLINE static bool is_within(int distance) { return static_cast<unsigned>(distance) < Size; }

  template <class T, class Combine>
  KC_INLINE static T reduce_numbers(T value, Combine combine, Reduction kind) {
    if constexpr (Size == warp::size && std::is_integral_v<T> && sizeof(T) == 4)
      return static_cast<T>(__kc_reduce(static_cast<int>(kind), value));
    else
      return reduce_from<1, std::is_arithmetic_v<T>>(value, combine);
  }

  template <int Step, bool Commutes, class T, class Combine>
  KC_INLINE static T reduce_from(T value, Combine combine) {
    if constexpr (Step == Size) {
      return value;
    } else {
      const T other = shuffle_xor(value, Step);
      const bool comes_second = !Commutes && (lane() & Step) != 0;
      return reduce_from<2 * Step, Commutes, T>(
          combine(comes_second ? T(other) : T(value), comes_second ? T(value) : T(other)), combine);
    }
  }
  template <int Step, class T, class Combine>
  KC_INLINE static T scan_from(T value, Combine combine) {
    if constexpr (Step == Size) {
      return value;
    } else {
      const T before = detail::shuffle<detail::Shuffle::up, Size>(value, Step);
      return scan_from<2 * Step, T>(lane() >= Step ? T(combine(before, value)) : value, combine);
    }
  }
};

// The same, for the whole warp.

template <class T> KC_INLINE T shuffle(T value, int source) {
  return Group<size>::shuffle(value, source);
}
template <class T> KC_INLINE T shuffle_up(T value, int distance) {
  return Group<size>::shuffle_up(value, distance);
}
template <class T> KC_INLINE T shuffle_down(T value, int distance) {
  return Group<size>::shuffle_down(value, distance);
}
template <class T> KC_INLINE T shuffle_xor(T value, int mask) {
  return Group<size>::shuffle_xor(value, mask);
}

KC_INLINE std::uint32_t ballot(bool predicate) { return Group<size>::ballot(predicate); }
KC_INLINE bool any(bool predicate) { return Group<size>::any(predicate); }
KC_INLINE bool all(bool predicate) { return Group<size>::all(predicate); }
KC_INLINE int count(bool predicate) { return Group<size>::count(predicate); }
template <class T> KC_INLINE std::uint32_t match(T value) { return Group<size>::match(value); }

template <int Bits> KC_INLINE std::uint32_t match_bits(std::uint32_t value) {
  return Group<size>::match_bits<Bits>(value);
}
template <class T, class Combine> KC_INLINE T reduce(T value, Combine combine) {
  return Group<size>::reduce(value, combine);
}
template <class T> KC_INLINE T sum(T value) { return Group<size>::sum(value); }
template <class T> KC_INLINE T min(T value) { return Group<size>::min(value); }
template <class T> KC_INLINE T max(T value) { return Group<size>::max(value); }

template <class T, class Combine = detail::Add>
KC_INLINE T inclusive_scan(T value, Combine combine = {}) {
  return Group<size>::inclusive_scan(value, combine);
}
template <class T, class Combine = detail::Add>
KC_INLINE T exclusive_scan(T value, std::type_identity_t<T> initial = T(), Combine combine = {}) {
  return Group<size>::exclusive_scan(value, initial, combine);
}

} // namespace kc::warp
