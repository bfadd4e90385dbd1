// Subscripts, for slices and shared arrays alike.
#pragma once

#include <kc/device/markers.h>

#include <type_traits>

namespace kc::detail {

/// An integer, an unscoped enumeration or a thread's position; never a floating-point number.
template <class I>
concept Subscript = std::is_convertible_v<I, Index> && !std::is_floating_point_v<I>;

KC_INLINE void *element(std::uint64_t handle, std::uint64_t signature, Index index0,
                        Index index1 = 0, Index index2 = 0, Index index3 = 0, Index index4 = 0,
                        Index index5 = 0) {
  return __kc_element(handle, signature, index0, index1, index2, index3, index4, index5);
}

/// Ends the launch with the fault `what` unless `condition` holds.
KC_INLINE void expect(bool condition, const char *what) { __kc_expect(condition, __kc_text(what)); }

/// The value whose bytes are the first ones of `bits`. `T` needs no default constructor.
template <class T, class Bits> KC_INLINE T from_bits(const Bits &bits) {
  static_assert(sizeof(T) <= sizeof(Bits));
  alignas(T) unsigned char bytes[sizeof(T)];
  __builtin_memcpy(bytes, &bits, sizeof(T));
  return *__builtin_launder(reinterpret_cast<T *>(bytes));
}

/// Stores `value` from `element` on, in pieces that are as wide as its size allows.
template <unsigned Offset = 0, class T>
KC_INLINE void store_distinct(void *element, const T &value) {
  constexpr unsigned sizes = sizeof(T) | abi::vector_bytes, piece = sizes & -sizes;
  std::uint64_t words[2] = {};
  __builtin_memcpy(words, reinterpret_cast<const char *>(__builtin_addressof(value)) + Offset,
                   piece);
  __kc_store(static_cast<char *>(element) + Offset, piece, static_cast<int>(StoreKind::distinct),
             words[0], words[1]);
  if constexpr (Offset + piece < sizeof(T))
    store_distinct<Offset + piece>(element, value);
}

/// The same element, for accesses that the prover skips.
template <class T> KC_INLINE T &unproved(T &element) {
  return *static_cast<T *>(__kc_unsafe(__builtin_addressof(element)));
}

} // namespace kc::detail
