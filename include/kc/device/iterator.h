// Iterators over slices and shared arrays of rank 1.
#pragma once

#include <kc/device/element.h>

// For the iterator tags and comparisons, at a fraction of the compile time of <iterator>.
#include <array>

namespace kc::detail {

/// A position in an array. Each access is checked against the very view that it came from.
template <class T, std::uint64_t Signature> class Iterator {
public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = Index;
  using pointer = T *;
  using reference = T &;

  Iterator() = default;
  KC_INLINE Iterator(std::uint64_t handle, Index position) : handle_(handle), position_(position) {}

  KC_INLINE T *operator->() const {
    return static_cast<T *>(element(handle_, Signature, position_));
  }
  KC_INLINE T &operator*() const { return *operator->(); }
  KC_INLINE T &operator[](Index distance) const { return *(*this + distance); }

  KC_INLINE Iterator &operator+=(Index distance) {
    position_ += distance;
    return *this;
  }
  KC_INLINE Iterator &operator-=(Index distance) {
    position_ -= distance;
    return *this;
  }
  KC_INLINE Iterator &operator++() { return *this += 1; }
  KC_INLINE Iterator &operator--() { return *this -= 1; }
  KC_INLINE Iterator operator++(int) { return {handle_, position_++}; }
  KC_INLINE Iterator operator--(int) { return {handle_, position_--}; }

  KC_INLINE friend Iterator operator+(Iterator at, Index distance) { return at += distance; }
  KC_INLINE friend Iterator operator+(Index distance, Iterator at) { return at += distance; }
  KC_INLINE friend Iterator operator-(Iterator at, Index distance) { return at -= distance; }
  KC_INLINE friend Index operator-(Iterator a, Iterator b) { return a.position_ - b.position_; }

  // Spelt out, since the checker would see the three results of <=> as numbers.
  KC_INLINE friend bool operator==(Iterator a, Iterator b) { return a.position_ == b.position_; }
  KC_INLINE friend bool operator<(Iterator a, Iterator b) { return a.position_ < b.position_; }
  KC_INLINE friend bool operator>(Iterator a, Iterator b) { return b < a; }
  KC_INLINE friend bool operator<=(Iterator a, Iterator b) { return a.position_ <= b.position_; }
  KC_INLINE friend bool operator>=(Iterator a, Iterator b) { return b <= a; }

private:
  std::uint64_t handle_ = 0;
  Index position_ = 0;
};

} // namespace kc::detail
