// Iterators over slices and shared arrays of rank 1.
#pragma once

#include <kc/device/element.h>

// For the iterator tags and comparisons, at a fraction of the compile time of <iterator>.
#include <array>

namespace kc::detail {

/// In place of an axis, this asks `__kc_extent` where a view starts on the last axis of its array.
inline constexpr int origin_of_view = -__INT_MAX__ - 1;

/// A position in an array. Each access is checked against the very view that it came from.
template <class T, std::uint64_t Signature> class Iterator {
public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_const_t<T>;
  using difference_type = Index;
  using pointer = T *;
  using reference = T &;

  Iterator() = default;
  KC_INLINE Iterator(std::uint64_t handle, Index position)
      : handle_(handle), position_(position),
        origin_(__kc_extent(handle, Signature, origin_of_view)) {}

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
  KC_INLINE Iterator operator++(int) {
    const Iterator before = *this;
    ++*this;
    return before;
  }
  KC_INLINE Iterator operator--(int) {
    const Iterator before = *this;
    --*this;
    return before;
  }

  KC_INLINE friend Iterator operator+(Iterator at, Index distance) { return at += distance; }
  KC_INLINE friend Iterator operator+(Index distance, Iterator at) { return at += distance; }
  KC_INLINE friend Iterator operator-(Iterator at, Index distance) { return at -= distance; }
  KC_INLINE friend Index operator-(Iterator a, Iterator b) {
    return a.position_ - a.position_of(b);
  }

  // Spelt out, since the checker would see the three results of <=> as numbers.
  KC_INLINE friend bool operator==(Iterator a, Iterator b) {
    return a.position_ == a.position_of(b);
  }
  KC_INLINE friend bool operator<(Iterator a, Iterator b) { return a.position_ < a.position_of(b); }
  KC_INLINE friend bool operator>(Iterator a, Iterator b) { return b < a; }
  KC_INLINE friend bool operator<=(Iterator a, Iterator b) {
    return a.position_ <= a.position_of(b);
  }
  KC_INLINE friend bool operator>=(Iterator a, Iterator b) { return b <= a; }

private:
  /// The two may come from different views of one array.
  KC_INLINE Index position_of(Iterator other) const {
    return other.position_ + (other.origin_ - origin_);
  }

  std::uint64_t handle_ = 0;
  Index position_ = 0, origin_ = 0;
};

} // namespace kc::detail
