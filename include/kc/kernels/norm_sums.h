// The sums over all rows that are the gradients of a norm's weight and bias. Not for users.
#pragma once

#include <kc/kernels/norm.h>

namespace kc::detail {

/// The columns of the table in which one launch leaves each row's terms for the next.
enum NormTerm : std::uint8_t {
  norm_first,
  norm_mean,
  norm_scale,
  norm_mean_gradient,
  norm_mean_product,
  norm_terms
};

/// What an element adds to the two gradients.
template <class Real> struct NormShares {
  Real weight = 0, bias = 0;
};

/// Computes them from the inputs, and the table of terms.
template <bool Centres, class T> struct SharesOfElements {
  using Real = Computed<T>;

  void require(Index rows, Index columns) const {
    require_alike(x, d_out);
    kc::require(x.extent(0) == rows && x.extent(1) == columns);
    kc::require(table.extent(0) == rows && table.extent(1) == norm_terms);
  }
  KC_INLINE NormShares<Real> operator()(Index row, Index column) const {
    auto value = Real(x(row, column));
    if constexpr (Centres)
      value = value * 0.25F - table(row, Index{norm_first}) * 0.25F - table(row, Index{norm_mean});
    const auto upstream = Real(d_out(row, column));
    return {upstream * (value * table(row, Index{norm_scale})), upstream};
  }

  Slice<T, 2> x, d_out;
  Slice<Real, 2> table;
};

/// Reads what earlier runs have added up, from a matrix for each gradient.
template <bool Centres, class Number> struct SharesOfRuns {
  using Real = Number;

  void require(Index rows, Index columns) const {
    kc::require(sums.extent(0) == (Centres ? 2 : 1) && sums.extent(1) == rows &&
                sums.extent(2) == columns);
  }
  KC_INLINE NormShares<Real> operator()(Index row, Index column) const {
    return {sums(0, row, column), Centres ? sums(1, row, column) : 0};
  }

  Slice<Real, 3> sums;
};

/// For up to some hundreds of rows. Such a launch lasts as long as one thread's instructions do,
/// and a thread with one column has a quarter of those of a tile kernel. The warps take the rows in
/// turns.
template <int Warps, int Batch, class Shares, class R, class... Bias>
[[kc::kernel, kc::block(warp::size *Warps), kc::launch_bounds(warp::size *Warps, 1)]] void
add_norm_shares(Shares shares, Index rows, DisjointSlice<R> d_weight,
                DisjointSlice<Bias>... d_bias) {
  using Real = typename Shares::Real;
  const Index columns = d_weight.size();
  shares.require(rows, columns);
  require_alike(d_weight, d_bias...);
  const int lane = thread_idx().x % warp::size, turn = thread_idx().x / warp::size;
  const Index column = block_idx().x * warp::size + lane;
  NormShares<Real> own;
  if (column < columns) {
#pragma nounroll
    for (Index begin = turn; begin < rows; begin += Index{Batch} * Warps)
      unrolled<Batch>([&](int i) {
        // Without a branch, all the loads are under way at once.
        const Index row = begin + Index{i} * Warps;
        const NormShares<Real> more = shares(kc::min(row, rows - 1), column);
        own.weight += row < rows ? more.weight : 0;
        own.bias += row < rows ? more.bias : 0;
      });
  }

  Shared<Real, 2, Warps, warp::size> sums;
  sums(0, turn, lane) = own.weight;
  if constexpr (sizeof...(Bias) > 0)
    sums(1, turn, lane) = own.bias;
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

template <class Shares, class DWeight, class... DBias>
void launch_norm_sums(Stream &stream, const Shares &shares, Index rows, DWeight &d_weight,
                      DBias &...d_bias) {
  const Grid grid{ceil_div(d_weight.size(), warp::size)};
  auto launch = [&]<int Warps, int Batch> {
    stream.launch<add_norm_shares<Warps, Batch, Shares, ElementIn<DWeight>, ElementIn<DBias>...>>(
        grid, shares, rows, d_weight, d_bias...);
  };
  // Smaller blocks start sooner, and more of them are resident at once.
  if (rows <= 64 || grid.x > 2 * count_processors(stream))
    launch.template operator()<8, 4>();
  else
    launch.template operator()<16, 8>();
}

/// The same as `SharesOfElements` gives, for so many rows that the width of the loads counts.
template <class R, class T, int Width, class... Bias>
[[kc::tile_kernel, kc::warps(8)]] void
add_many_norm_shares(TileOut<R, Width> d_weight, Slice<T, 2> x, Slice<T, 2> d_out,
                     Slice<Computed<T>, 2> table, TileOut<Bias, Width>... d_bias) {
  using Real = Computed<T>;
  constexpr int rows = 4096 / Width;
  require_alike(x, d_out);
  Tile<Real, rows, Width> products, upstreams;
  // Backwards, because what was read last is likeliest to be in a cache.
  for (Index i = ceil_div(x.extent(0), rows) - 1; i >= 0; --i) {
    auto term = [&](Index which) { return kc::load<rows, 1>(table, i, which); };
    auto values = kc::cast<Real>(kc::load<rows, Width>(x, i, d_weight.index(0)));
    const auto upstream = kc::cast<Real>(kc::load<rows, Width>(d_out, i, d_weight.index(0)));
    if constexpr (sizeof...(Bias) > 0)
      values = quarter_distances(values, term(norm_first), true) - term(norm_mean);
    products += upstream * (values * term(norm_scale));
    upstreams += upstream;
  }
  d_weight.store(kc::reshape<Width>(kc::cast<R>(kc::reduce_sum<0>(products))));
  (d_bias.store(kc::reshape<Width>(kc::cast<Bias>(kc::reduce_sum<0>(upstreams)))), ...);
}

} // namespace kc::detail
