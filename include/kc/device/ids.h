// Where a thread stands in its block and in the grid, and what a launch must satisfy.
#pragma once

#include <kc/device/markers.h>

namespace kc {

template <class T> struct Dim3 {
  T x, y, z;
};

KC_INLINE Dim3<int> thread_idx() {
  return {__kc_thread_idx(0), __kc_thread_idx(1), __kc_thread_idx(2)};
}
KC_INLINE Dim3<int> block_dim() {
  return {__kc_block_dim(0), __kc_block_dim(1), __kc_block_dim(2)};
}
KC_INLINE Dim3<Index> block_idx() {
  return {__kc_block_idx(0), __kc_block_idx(1), __kc_block_idx(2)};
}
KC_INLINE Dim3<Index> grid_dim() { return {__kc_grid_dim(0), __kc_grid_dim(1), __kc_grid_dim(2)}; }

namespace detail {
KC_INLINE Index global_idx(int axis) {
  return __kc_block_idx(axis) * __kc_block_dim(axis) + __kc_thread_idx(axis);
}
} // namespace detail

/// A thread's unique position in a one-dimensional launch. Only `index_1d` makes one.
class Index1D {
public:
  KC_INLINE operator Index() const { return value_; }

private:
  KC_INLINE explicit Index1D(Index value) : value_(value) {}
  friend Index1D index_1d();

  Index value_;
};

/// A thread's unique position in a two-dimensional launch: row `y`, column `x`.
class Index2D {
public:
  const Index x, y;

private:
  KC_INLINE Index2D(Index column, Index row) : x(column), y(row) {}
  friend Index2D index_2d();
};

KC_INLINE Index1D index_1d() {
  __kc_max_domain(1);
  return Index1D(detail::global_idx(0));
}

KC_INLINE Index2D index_2d() {
  __kc_max_domain(2);
  return {detail::global_idx(0), detail::global_idx(1)};
}

/// A precondition over parameters, extents and the launch's shape. The launch checks it.
KC_INLINE void require(bool condition) { __kc_require(condition); }

/// The quotient rounded up, for a `dividend` of at least 0 and a positive `divisor`.
template <class A, class B> KC_INLINE constexpr auto ceil_div(A dividend, B divisor) {
  return (dividend + (divisor - 1)) / divisor;
}

} // namespace kc
