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

} // namespace kc::detail

namespace kc::warp {

inline constexpr int size = abi::warp_size;

KC_INLINE int lane() { return __kc_lane(); }

KC_INLINE void sync() { __kc_warp_barrier(); }

/// The `value` of the lane `distance` above, or this lane's own if there is none.
template <class T> KC_INLINE T shuffle_down(T value, int distance) {
  return detail::shuffle<detail::Shuffle::down>(value, distance);
}

/// The `value` of lane `lane() ^ mask`.
template <class T> KC_INLINE T shuffle_xor(T value, int mask) {
  return detail::shuffle<detail::Shuffle::butterfly>(value, mask);
}

/// The sum over the warp, in every lane.
template <class T> KC_INLINE T sum(T value) {
  for (int mask = size / 2; mask > 0; mask /= 2)
    value = value + shuffle_xor(value, mask);
  return value;
}

} // namespace kc::warp
