// Running totals across the blocks of one launch. Not for users.
#pragma once

#include <kc/kc.h>

namespace kc::detail {

/// Numbers the blocks in the order in which they start, so that none waits for one that has not.
template <class Counter> KC_INLINE Index take_tile(Counter counter) {
  const Index tile = block_broadcast(thread_idx().x == 0 ? counter.fetch_add(1) : 0);
  // One check here spares one at each index.
  expect(tile >= 0 && tile < grid_dim().x, "a block has no tile");
  return tile;
}

/// Two for each tile: its own total, and that of all tiles up to it.
inline Fresh look_back_cells(Index tiles) { return fresh(2 * tiles); }

/// For one warp of a block. Gives the total of the tiles from `first` up to `tile`.
template <class T> KC_INLINE T look_back(OnceSlice<T> cells, Index first, Index tile) {
  const int lane = warp::lane();
  T before = 0;
  for (Index nearest = tile - 1;;) {
    const Index other = nearest - lane;
    std::optional<T> own, running = T();
    if (other >= first) {
      own = cells.try_get(2 * other, Order::relaxed);
      running = cells.try_get(2 * other + 1, Order::relaxed);
    }
    const std::uint32_t finished = warp::ballot(running.has_value());
    const bool is_needed = (finished & ((1U << lane) - 1)) == 0;
    if (warp::any(is_needed && !own && !running))
      continue;
    before += warp::sum(is_needed ? running.value_or(own.value_or(0)) : T());
    if (finished != 0)
      return before;
    nearest -= warp::size;
  }
}

/// For a whole block. Gives the sum of `warp_total` over all earlier warps, of this tile and of
/// those from `first` on. Calls `meanwhile` once later tiles have what they need to go on.
template <int Threads, class T, class Work>
KC_INLINE T total_before_warp(OnceSlice<T> cells, Index first, Index tile, T warp_total,
                              Work meanwhile) {
  constexpr int warps = Threads / warp::size;
  Shared<T, warps> totals;
  const int lane = warp::lane(), own_warp = thread_idx().x / warp::size;
  if (lane == 0)
    totals[own_warp] = warp_total;
  sync_threads();
  T within = 0, total = 0;
  if (own_warp == 0) {
    const T own = lane < warps ? totals[lane] : 0, inclusive = warp::inclusive_scan(own);
    within = inclusive - own;
    total = warp::shuffle(inclusive, warp::size - 1);
    if (lane == 0)
      cells.publish(2 * tile, total, Order::relaxed);
  }
  meanwhile();
  if (own_warp == 0) {
    const T before = look_back(cells, first, tile);
    if (lane == 0)
      cells.publish(2 * tile + 1, before + total, Order::relaxed);
    if (lane < warps)
      totals[lane] = before + within;
  }
  sync_threads();
  return totals[own_warp];
}

} // namespace kc::detail
