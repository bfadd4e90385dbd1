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

/// For one warp of a block. Publishes its tile's `total`, and gives that of the tiles from `first`
/// up to it.
template <int Reach, class T> KC_INLINE T look_back(OnceSlice<T> cells, Index first, Index tile, T total) {
  const int lane = warp::lane();
  if (lane == 0)
    cells.publish(2 * tile, total, Order::relaxed);
  T before = 0;
  for (Index nearest = tile - 1;;) {
    std::optional<T> own[Reach], running[Reach];
    unrolled<Reach>([&](int i) {
      running[i] = T();
      if (const Index other = nearest - lane * Reach - i; other >= first) {
        own[i] = cells.try_get(2 * other, Order::relaxed);
        running[i] = cells.try_get(2 * other + 1, Order::relaxed);
      }
    });
    T sum = 0;
    bool is_finished = false, is_missing = false;
    unrolled<Reach>([&](int i) {
      if (is_finished)
        return;
      sum += running[i].value_or(own[i].value_or(0));
      is_missing |= !running[i] && !own[i];
      is_finished = running[i].has_value();
    });
    const std::uint32_t finished = warp::ballot(is_finished);
    const bool is_needed = (finished & ((1U << lane) - 1)) == 0;
    if (warp::any(is_needed && is_missing))
      continue;
    before += warp::sum(is_needed ? sum : T());
    if (finished != 0)
      break;
    nearest -= warp::size * Reach;
  }
  if (lane == 0)
    cells.publish(2 * tile + 1, before + total, Order::relaxed);
  return before;
}

/// For a whole block. Gives the sum of `warp_total` over all earlier warps, of this tile and of those
/// from `first` on.
template <int Threads, class T, int Reach = 1> KC_INLINE T total_before_warp(OnceSlice<T> cells, Index first, Index tile, T warp_total) {
  constexpr int warps = Threads / warp::size;
  Shared<T, warps> totals;
  const int lane = warp::lane(), own_warp = thread_idx().x / warp::size;
  if (lane == 0)
    totals[own_warp] = warp_total;
  sync_threads();
  if (own_warp == 0) {
    const T own = lane < warps ? totals[lane] : 0, inclusive = warp::inclusive_scan(own);
    const T before = look_back<Reach>(cells, first, tile, warp::shuffle(inclusive, warp::size - 1));
    if (lane < warps)
      totals[lane] = before + inclusive - own;
  }
  sync_threads();
  return totals[own_warp];
}

} // namespace kc::detail
