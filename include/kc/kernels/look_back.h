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
template <int Reach, class T>
KC_INLINE T look_back(OnceSlice<T> cells, Index first, Index tile, T total) {
  const int lane = warp::lane();
  constexpr int window = Reach & 4 ? 16 : 32;
  const Index half = cells.size() / 2;
  auto own_cell = [&](Index t) { return Reach & 1 ? t : 2 * t; };
  auto running_cell = [&](Index t) { return Reach & 1 ? half + t : 2 * t + 1; };
  if (Reach & 1)
    expect(tile < half && tile >= 0, "x");
  if (lane == 0)
    cells.publish(own_cell(tile), total, Order::relaxed);
  T before = 0;
  std::optional<T> own, running;
  for (Index nearest = tile - 1;;) {
    const Index other = nearest - lane;
    if (lane >= window) {
      own = T();
    } else if (other < first)
      running = T();
    else if (Reach & 2 ? !own && !running : true) {
      if (Reach & 8 ? !own : true)
        own = cells.try_get(own_cell(other), Order::relaxed);
      running = cells.try_get(running_cell(other), Order::relaxed);
    }
    const std::uint32_t finished = warp::ballot(running.has_value());
    const bool is_needed = (finished & ((1U << lane) - 1)) == 0;
    if (warp::any(is_needed && !own && !running))
      continue;
    before += warp::sum(is_needed ? running.value_or(own.value_or(0)) : T());
    if (finished != 0)
      break;
    nearest -= window;
    own.reset();
    running.reset();
  }
  if (lane == 0)
    cells.publish(running_cell(tile), before + total, Order::relaxed);
  return before;
}

/// For a whole block. Gives the sum of `warp_total` over all earlier warps, of this tile and of
/// those from `first` on.
template <int Threads, class T, int Reach = 0>
KC_INLINE T total_before_warp(OnceSlice<T> cells, Index first, Index tile, T warp_total) {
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
