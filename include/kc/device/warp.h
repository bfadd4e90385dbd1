// Collectives over the 32 threads of a warp. All 32 must take part. Only `sync` orders memory.
#pragma once

#include <kc/device/markers.h>

#include <type_traits>

namespace kc::detail {

/// Shuffles the bytes of `value` from `Offset` on, a word at a time.
template <Shuffle Mode, unsigned Offset = 0, class T> KC_INLINE T shuffle(T value, int operand) {
  static_assert(std::is_trivially_copyable_v<T>, "a shuffled value must be trivially copyable");
  constexpr unsigned size = sizeof(T) - Offset < 4 ? sizeof(T) - Offset : 4;
  unsigned char *bytes = reinterpret_cast<unsigned char *>(__builtin_addressof(value)) + Offset;
  std::uint32_t word = 0;
  __builtin_memcpy(&word, bytes, size);
  word = __kc_shuffle(static_cast<int>(Mode), word, operand);
  __builtin_memcpy(bytes, &word, size);
  if constexpr (Offset + size < sizeof(T))
    return shuffle<Mode, Offset + size>(value, operand);
  else
    return value;
}

struct Add {
  template <class T> KC_INLINE T operator()(T a, T b) const { return a + b; }
};
template <class T> KC_INLINE bool is_nan(const T &value) {
  return !(value <= value); // NOLINT(misc-redundant-expression)
}

/// Of floating-point numbers, these two pass over a NaN, as `fmin` and `fmax` do.
struct Min {
  template <class T> KC_INLINE T operator()(T a, T b) const {
    if constexpr (std::is_same_v<T, float>)
      return __builtin_fminf(a, b);
    else
      return b < a || is_nan(a) ? b : a;
  }
};
struct Max {
  template <class T> KC_INLINE T operator()(T a, T b) const {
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

KC_INLINE void sync() { __kc_warp_barrier(); }

/// Each run of `Size` lanes, as a small warp of its own. All of a warp's groups make each call
/// together. A `Combine` must be associative, and gets the lower lanes' value first.
template <int Size> struct Group {
  static_assert(Size >= 1 && Size <= warp::size && (Size & (Size - 1)) == 0,
                "a group has 1, 2, 4, 8, 16 or 32 lanes");
  static constexpr int size = Size;

  /// This thread's place in its group.
  KC_INLINE static int lane() { return Size == warp::size ? warp::lane() : warp::lane() % Size; }

  /// The `value` of lane `source`, modulo the size.
  template <class T> KC_INLINE static T shuffle(T value, int source) {
    return detail::shuffle<detail::Shuffle::index>(value, first_lane() + (source & (Size - 1)));
  }
  /// The `value` of the lane `distance` below, or this lane's own if there is none.
  template <class T> KC_INLINE static T shuffle_up(T value, int distance) {
    const T other = detail::shuffle<detail::Shuffle::up>(value, distance);
    return is_below(distance, Size == warp::size ? Size : lane() + 1) ? other : value;
  }
  /// The `value` of the lane `distance` above, or this lane's own if there is none.
  template <class T> KC_INLINE static T shuffle_down(T value, int distance) {
    const T other = detail::shuffle<detail::Shuffle::down>(value, distance);
    return is_below(distance, Size == warp::size ? Size : Size - lane()) ? other : value;
  }
  /// The `value` of lane `lane() ^ mask`, modulo the size.
  template <class T> KC_INLINE static T shuffle_xor(T value, int mask) {
    return detail::shuffle<detail::Shuffle::butterfly>(
        value, Size == warp::size ? mask : mask & (Size - 1));
  }

  /// Bit i is lane i's `predicate`.
  KC_INLINE static std::uint32_t ballot(bool predicate) {
    const std::uint32_t votes = __kc_ballot(predicate);
    return Size == warp::size ? votes : votes >> first_lane() & everyone;
  }
  KC_INLINE static bool any(bool predicate) { return ballot(predicate) != 0; }
  KC_INLINE static bool all(bool predicate) { return ballot(predicate) == everyone; }
  KC_INLINE static int count(bool predicate) { return __builtin_popcount(ballot(predicate)); }
  /// Bit i says whether lane i's `value` equals this lane's.
  template <class T> KC_INLINE static std::uint32_t match(T value) {
    std::uint32_t peers = 0;
    for (int source = 0; source < Size; ++source)
      peers |= std::uint32_t{shuffle(value, source) == value} << source;
    return peers;
  }

  /// All the lanes' values combined, in every lane.
  template <class T, class Combine> KC_INLINE static T reduce(T value, Combine combine) {
    return reduce_from<1, false>(value, combine);
  }
  template <class T> KC_INLINE static T sum(T value) {
    return reduce_from<1, std::is_arithmetic_v<T>>(value, detail::Add());
  }
  template <class T> KC_INLINE static T min(T value) {
    return reduce_from<1, std::is_arithmetic_v<T>>(value, detail::Min());
  }
  template <class T> KC_INLINE static T max(T value) {
    return reduce_from<1, std::is_arithmetic_v<T>>(value, detail::Max());
  }

  /// The values of the lanes up to this one, combined.
  template <class T, class Combine = detail::Add>
  KC_INLINE static T inclusive_scan(T value, Combine combine = {}) {
    return scan_from<1>(value, combine);
  }
  /// `initial` and the values of the lanes before this one, combined.
  template <class T, class Combine = detail::Add>
  KC_INLINE static T exclusive_scan(T value, std::type_identity_t<T> initial = T(),
                                    Combine combine = {}) {
    const T before = detail::shuffle<detail::Shuffle::up>(inclusive_scan(value, combine), 1);
    return lane() == 0 ? initial : combine(initial, before);
  }

private:
  static constexpr std::uint32_t everyone = ~std::uint32_t{0} >> (warp::size - Size);

  KC_INLINE static int first_lane() { return Size == warp::size ? 0 : warp::lane() / Size * Size; }
  KC_INLINE static bool is_below(int distance, int limit) {
    return static_cast<unsigned>(distance) < static_cast<unsigned>(limit);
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
      const T before = detail::shuffle<detail::Shuffle::up>(value, Step);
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
