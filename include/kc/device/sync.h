// Barriers for a whole block. Every thread of the block must reach the same one.
#pragma once

#include <kc/device/ids.h>
#include <kc/device/shared.h>

namespace kc {

KC_INLINE void sync_threads() { __kc_barrier(); }

/// A barrier for every thread of the grid. A launch whose blocks cannot all be resident is refused;
/// `kc::resident_blocks` gives the limit.
KC_INLINE void sync_grid() { __kc_grid_barrier(); }

/// A barrier that tells every thread whether any passed true.
KC_INLINE bool sync_threads_or(bool predicate) { return __kc_barrier_count(predicate) != 0; }

/// A barrier that tells every thread whether all passed true.
KC_INLINE bool sync_threads_and(bool predicate) { return __kc_barrier_count(!predicate) == 0; }

/// A barrier that tells every thread how many passed true.
KC_INLINE int sync_threads_count(bool predicate) { return __kc_barrier_count(predicate); }

/// A barrier that gives every thread the `value` of thread 0.
template <class T> KC_INLINE T block_broadcast(const T &value) {
  Shared<T, 1> slot;
  const Dim3<int> thread = thread_idx();
  if (thread.x == 0 && thread.y == 0 && thread.z == 0)
    slot[0] = value;
  sync_threads();
  const T result = slot[0];
  sync_threads(); // In a loop, the next write must wait for these reads.
  return result;
}

} // namespace kc
