// Atomic access to an element of an AtomicSlice or of a shared array.
#pragma once

#include <kc/device/markers.h>

#include <type_traits>

namespace kc {

template <class T>
concept AtomicValue = std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);

/// Operations are relaxed, and atomic among all the threads that can reach the element.
template <AtomicValue T> class AtomicRef {
public:
  KC_INLINE explicit AtomicRef(T &element) : element_(&element) {}

  KC_INLINE T load() const {
    T value;
    __atomic_load(element_, &value, __ATOMIC_RELAXED);
    return value;
  }
  KC_INLINE void store(T value) const { __atomic_store(element_, &value, __ATOMIC_RELAXED); }
  KC_INLINE T fetch_add(T value) const {
    return __atomic_fetch_add(element_, value, __ATOMIC_RELAXED);
  }

private:
  T *element_;
};

template <AtomicValue T> KC_INLINE AtomicRef<T> atomic(T &element) { return AtomicRef<T>(element); }

} // namespace kc
