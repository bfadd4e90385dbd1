// Reductions and scans over a block of whole warps. Each is a barrier. They are ordinary code over
// shared memory, which is proved like the user's own.
#pragma once

#include <kc/device/sync.h>
#include <kc/device/warp.h>

namespace kc {
namespace detail {

/// This thread's warp, with x counting fastest.
KC_INLINE int warp_idx() {
  const Dim3<int> thread = thread_idx(), block = block_dim();
  return ((thread.z * block.y + thread.y) * block.x + thread.x) / warp::size;
}

KC_INLINE int warp_count() {
  const Dim3<int> block = block_dim();
  return block.x * block.y * block.z / warp::size;
}

/// Gives `use` the `total` of each warp's last lane.
template <class T, class Use> KC_INLINE T with_warp_totals(T total, Use use) {
  Shared<T, abi::max_block_threads / warp::size> totals;
  if (warp::lane() == warp::size - 1)
    totals[warp_idx()] = total;
  sync_threads();
  const T result = use(totals);
  sync_threads(); // In a loop, the next write must wait for these reads.
  return result;
}

template <class T, class Combine> KC_INLINE T combine_warps(T total, Combine combine) {
  return with_warp_totals(total, [&](const auto &totals) {
    T all = totals[0];
    for (int other = 1; other < warp_count(); ++other)
      all = combine(all, totals[other]);
    return all;
  });
}

} // namespace detail

/// All the threads' values combined, in every thread. `combine` must be associative, and gets the
/// lower threads' value first.
template <class T, class Combine> KC_INLINE T block_reduce(T value, Combine combine) {
  return detail::combine_warps(warp::reduce(value, combine), combine);
}
template <class T> KC_INLINE T block_sum(T value) {
  return detail::known_as<detail::Prefix::total, 0>(
      detail::combine_warps(warp::sum(value), detail::Add()), value);
}
template <class T> KC_INLINE T block_min(T value) {
  return detail::combine_warps(warp::min(value), detail::Min());
}
template <class T> KC_INLINE T block_max(T value) {
  return detail::combine_warps(warp::max(value), detail::Max());
}

/// The values of the threads up to this one, combined.
template <class T, class Combine = detail::Add>
KC_INLINE T block_inclusive_scan(T value, Combine combine = {}) {
  T result = warp::inclusive_scan(value, combine);
  detail::with_warp_totals(result, [&](const auto &totals) {
    for (int back = 1; back <= detail::warp_count(); ++back)
      if (const int other = detail::warp_count() - back; other < detail::warp_idx())
        result = combine(totals[other], result);
    return result;
  });
  return detail::known_as<detail::Prefix::inclusive, 0, Combine>(result, value);
}

/// `initial` and the values of the threads before this one, combined.
template <class T, class Combine = detail::Add>
KC_INLINE T block_exclusive_scan(T value, std::type_identity_t<T> initial = T(),
                                 Combine combine = {}) {
  const T inclusive = warp::inclusive_scan(value, combine);
  const T before = warp::shuffle_up(inclusive, 1);
  auto from = [&](T sum) {
    return detail::with_warp_totals(inclusive, [&](const auto &totals) {
      for (int other = 0; other < detail::warp_count(); ++other)
        if (other < detail::warp_idx())
          sum = combine(sum, totals[other]);
      return warp::lane() == 0 ? sum : T(combine(sum, before));
    });
  };
  if constexpr (detail::IntegerSum<T, Combine>)
    return initial + detail::known_as<detail::Prefix::exclusive, 0>(from(0), value);
  else
    return from(initial);
}

} // namespace kc
