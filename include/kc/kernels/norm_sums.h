// The last step to the gradients of a norm's weight and bias: adding up what each run of an earlier
// launch has found. Not for users.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc::detail {

/// `shares` is [gradients, runs, columns], for up to some hundreds of runs. Such a launch lasts as
/// long as one thread's instructions do, and a thread with one column has a quarter of those of a
/// tile kernel. The warps take the runs in turns.
template <int Warps, int Batch, class Real, class R, class... Bias>
[[kc::kernel, kc::block(warp::size *Warps), kc::launch_bounds(warp::size *Warps, 1)]] void
add_norm_shares(Slice<Real, 3> shares, DisjointSlice<R> d_weight, DisjointSlice<Bias>... d_bias) {
  constexpr int gradients = 1 + sizeof...(Bias);
  const Index runs = shares.extent(1), columns = d_weight.size();
  kc::require(shares.extent(0) == gradients && shares.extent(2) == columns);
  require_alike(d_weight, d_bias...);
  const int lane = thread_idx().x % warp::size, turn = thread_idx().x / warp::size;
  const Index column = block_idx().x * warp::size + lane;
  Real own[gradients] = {};
  if (column < columns) {
#pragma nounroll
    for (Index begin = turn; begin < runs; begin += Index{Batch} * Warps)
      unrolled<Batch>([&](int i) {
        // Without a branch, all the loads are under way at once.
        const Index run = begin + Index{i} * Warps;
        unrolled<gradients>([&](int which) {
          const Real more = shares(which, kc::min(run, runs - 1), column);
          own[which] += run < runs ? more : 0;
        });
      });
  }

  Shared<Real, gradients, Warps, warp::size> sums;
  unrolled<gradients>([&](int which) { sums(which, turn, lane) = own[which]; });
  sync_threads();
  auto finish = [&]<class G>(int which, DisjointSlice<G> gradient) {
    if (turn != which || column >= columns)
      return;
    Real total = 0;
    unrolled<Warps>([&](int i) { total += sums(which, i, lane); });
    gradient[column] = convert<G>(total);
  };
  finish(0, d_weight);
  (finish(1, d_bias), ...);
}

template <class Real, class DWeight, class... DBias>
void launch_norm_sums(Stream &stream, const Tensor<Real, 3> &shares, DWeight &d_weight,
                      DBias &...d_bias) {
  const Grid grid{ceil_div(d_weight.size(), warp::size)};
  auto launch = [&]<int Warps, int Batch> {
    stream.launch<add_norm_shares<Warps, Batch, Real, ElementIn<DWeight>, ElementIn<DBias>...>>(
        grid, shares, d_weight, d_bias...);
  };
  // Smaller blocks start sooner, and more of them are resident at once.
  if (shares.extent(1) <= 64 || grid.x > 2 * count_processors(stream))
    launch.template operator()<8, 4>();
  else
    launch.template operator()<16, 8>();
}

} // namespace kc::detail
