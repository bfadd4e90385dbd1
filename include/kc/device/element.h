// Subscripts, for slices and shared arrays alike.
#pragma once

#include <kc/device/markers.h>

#include <type_traits>

namespace kc::detail {

/// An integer, an unscoped enumeration or a thread's position; never a floating-point number.
template <class I>
concept Subscript = std::is_convertible_v<I, Index> && !std::is_floating_point_v<I>;

KC_INLINE void *element(std::uint64_t handle, std::uint64_t signature, Index index0,
                        Index index1 = 0, Index index2 = 0, Index index3 = 0) {
  return __kc_element(handle, signature, index0, index1, index2, index3);
}

/// The same element, for accesses that the prover skips.
template <class T> KC_INLINE T &unproved(T &element) {
  return *static_cast<T *>(__kc_unsafe(__builtin_addressof(element)));
}

} // namespace kc::detail
