// The gradients of RMSNorm and LayerNorm.
//
// With `n` the normalised row and `g = d_out * weight`, the row's gradient is
// `(g - mean(g) - n * mean(g * n)) / deviation`, without `mean(g)` for RMSNorm. The weights'
// gradient is the sum of `d_out * n` over the rows, in an order that does not depend on timing.
#pragma once

#include <kc/kernels/aligned.h>
#include <kc/kernels/norm.h>
#include <kc/kernels/norm_sums.h>

#include <bit>

namespace kc {
namespace detail {

/// What the forward pass had and gave, and the gradient of its result.
template <class T> struct NormHistory {
  Slice<T, 2> x, d_out;
  Slice<Computed<T>, 2> statistics;
};

/// A tile of that, as it lies in memory.
template <bool Centres, class T, int Rows, int Width> class NormTile {
  using Real = Computed<T>;
  using Values = Tile<Real, Rows, Width>;
  using Column = Tile<Real, Rows, 1>;

public:
  KC_INLINE NormTile(const NormHistory<T> &all, Index down, Index across)
      : x_(kc::load<Rows, Width>(all.x, down, across)),
        d_out_(kc::load<Rows, Width>(all.d_out, down, across)),
        scale_(kc::load<Rows, 1>(all.statistics, down, 0)) {
    if constexpr (Centres) {
      first_ = kc::load<Rows, 1>(all.x, down, 0);
      mean_ = kc::load<Rows, 1>(all.statistics, down, 1);
    }
  }

  KC_INLINE Values upstream() const { return kc::cast<Real>(d_out_); }
  /// If the norm centres, columns of padding may be infinite.
  KC_INLINE Values normalised() const {
    const auto values = kc::cast<Real>(x_);
    if constexpr (Centres)
      return (quarter_distances(values, kc::cast<Real>(first_), true) - mean_) * scale_;
    else
      return values * scale_;
  }
  /// With zeros after the first `columns`.
  KC_INLINE Values normalised(Index columns) const {
    Values values = normalised();
    if (Centres && columns < Width)
      values = kc::select(columns_inside<Width>(columns), values, 0);
    return values;
  }

  KC_INLINE auto gradient(const Values &normalised, const Values &weighted,
                          const Column &mean_weighted, const Column &mean_product) const {
    if constexpr (Centres)
      return kc::cast<T>((weighted - mean_weighted - normalised * mean_product) * (scale_ * 0.25F));
    else
      return kc::cast<T>((weighted - normalised * mean_product) * scale_);
  }
  /// For a tile that holds whole rows of so many `columns`.
  template <class W>
  KC_INLINE auto gradient(const Values &normalised, const Tile<W, Width> &weights,
                          Index columns) const {
    const Real share = quick_reciprocal(Real(columns));
    const Values weighted = upstream() * kc::cast<Real>(weights);
    return gradient(normalised, weighted, kc::reduce_sum<1>(weighted) * share,
                    kc::reduce_sum<1>(weighted * normalised) * share);
  }
  /// Writes that to tile `down` of `d_x`.
  template <class W>
  KC_INLINE void write_gradient(ScatterSlice<T, 2> d_x, Index down, const Values &normalised,
                                const Tile<W, Width> &weights) const {
    kc::scatter(d_x, gradient(normalised, weights, d_x.extent(1)),
                kc::cast<Index>(kc::iota<0, Rows, 1>()) + down * Rows, kc::iota<1, 1, Width>());
  }

private:
  Tile<T, Rows, Width> x_, d_out_;
  Tile<T, Rows, 1> first_;
  Column scale_, mean_;
};

/// A thread has up to 64 bytes of each input, and then needs all its registers. Where one block
/// fills a multiprocessor, RMSNorm has enough of them left for twice the threads.
template <bool Centres, class T> constexpr int warps_for_sums(int size) {
  const int warps = kc::max(size * int{sizeof(T)} / 2048, 4);
  return !Centres && warps == 8 ? 16 : warps;
}

// With an output for the bias these are LayerNorm's, and without one RMSNorm's.

/// A single row's products are the weights' gradient already.
template <int Warps, class T, class W, class R, int Width, class... Bias>
[[kc::tile_kernel, kc::warps(Warps)]] void
norm_backward_one_row(TileOut<T, 1, Width> d_x, TileOut<R, 1, Width> d_weight, NormHistory<T> all,
                      Slice<W> weight, TileOut<Bias, 1, Width>... d_bias) {
  const Index columns = all.x.extent(1);
  require_alike(all.x, d_x, all.d_out, d_weight, d_bias...);
  kc::require(all.x.extent(0) == 1 && columns <= Width && weight.size() == columns);
  const NormTile<(sizeof...(Bias) > 0), T, 1, Width> own(all, 0, 0);
  const auto weights = kc::load<Width>(weight, 0);
  const auto normalised = own.normalised(columns);
  d_weight.store(kc::cast<R>(own.upstream() * normalised));
  (d_bias.store(kc::cast<Bias>(own.upstream())), ...);
  d_x.store(own.gradient(normalised, weights, columns));
}

/// The runs take the tiles of rows in turns, and add up the weights' gradient on their way.
template <int Rows, int Warps, class T, class W, int Width, class... Bias>
[[kc::tile_kernel, kc::warps(Warps)]] void
norm_backward_and_sums(TileOut<Computed<T>, 1, Width> weight_sums, ScatterSlice<T, 2> d_x,
                       NormHistory<T> all, Slice<W> weight, TileOut<Bias, 1, Width>... bias_sums) {
  const Index rows = all.x.extent(0), columns = all.x.extent(1);
  require_alike(all.x, d_x, all.d_out);
  kc::require(columns <= Width && weight.size() == columns);
  Tile<Computed<T>, Rows, Width> products, upstreams;
  NormTile<(sizeof...(Bias) > 0), T, Rows, Width> next(all, tile_idx(0), 0);
  // In the loop, even a hit in the cache would wait behind the loads of the next rows.
  const auto weights = kc::load<Width>(weight, 0);
  for (Index down = tile_idx(0); down * Rows < rows; down += tile_count(0)) {
    const auto own = next;
    // The sums leave registers for few blocks, so each must keep memory busy while it computes.
    next = {all, down + tile_count(0), 0};
    const auto normalised = own.normalised(columns);
    products += own.upstream() * normalised;
    upstreams += own.upstream();
    own.write_gradient(d_x, down, normalised, weights);
  }
  weight_sums.store(kc::reduce_sum<0>(products));
  (bias_sums.store(kc::reduce_sum<0>(upstreams)), ...);
}

/// The first runs each add up a strip of columns, and the others each take a tile of rows. That
/// reads the inputs twice, but needs no second launch. A thread takes `Each` elements of a strip at
/// a time.
template <int Rows, int Width, int Warps, int Strip, int Each, class T, class W, class R,
          class... Bias>
[[kc::tile_kernel, kc::warps(Warps)]] void
norm_backward_both_ways(ScatterSlice<T, 2> d_x, ScatterSlice<R> d_weight, NormHistory<T> all,
                        Slice<W> weight, ScatterSlice<Bias>... d_bias) {
  constexpr bool centres = sizeof...(Bias) > 0;
  constexpr int step = Each * warp::size * Warps / Strip;
  const Index columns = all.x.extent(1);
  require_alike(all.x, d_x, all.d_out);
  kc::require(columns <= Width && weight.size() == columns);
  if (const Index down = tile_idx(0) - ceil_div(columns, Strip); down >= 0) {
    const NormTile<centres, T, Rows, Width> own(all, down, 0);
    const auto weights = load_beside<Width>(weight);
    return own.write_gradient(d_x, down, own.normalised(columns), weights());
  }
  Tile<Computed<T>, step, Strip> products, upstreams;
  // Backwards, so that the first rows are still in the cache for the later runs.
  for (Index down = ceil_div(all.x.extent(0), step) - 1; down >= 0; --down) {
    const NormTile<centres, T, step, Strip> own(all, down, tile_idx(0));
    products += own.upstream() * own.normalised();
    upstreams += own.upstream();
  }
  const auto places = kc::iota<1, 1, Strip>() + static_cast<int>(tile_idx(0)) * Strip;
  kc::scatter(d_weight, kc::cast<R>(kc::reduce_sum<0>(products)), places);
  (kc::scatter(d_bias, kc::cast<Bias>(kc::reduce_sum<0>(upstreams)), places), ...);
}

/// Gives each row's `mean(g)` and `mean(g * n)`.
template <int Warps, bool Centres, class T, class W>
[[kc::tile_kernel, kc::warps(Warps)]] void
norm_means_of_long_rows(TileOut<Computed<T>, 1, 2> means, NormHistory<T> all, Slice<W> weight) {
  using Real = Computed<T>;
  constexpr int width = 8 * Warps * warp::size;
  const Index columns = all.x.extent(1);
  Tile<Real, 1, width> gradients, products;
  for (Index i = 0; i < ceil_div(columns, width); ++i) {
    const NormTile<Centres, T, 1, width> own(all, means.index(0), i);
    const auto weighted = own.upstream() * kc::cast<Real>(kc::load<width>(weight, i));
    gradients += weighted;
    products += weighted * own.normalised(columns - i * width);
  }
  means.store(kc::concat<1>(kc::reduce_sum<1>(gradients), kc::reduce_sum<1>(products)) *
              quick_reciprocal(Real(columns)));
}

/// Each run takes `steps` tiles of a strip, and leaves its sums in one row of the other outputs.
template <int Rows, int Width, class T, class W, class R, class... Bias>
[[kc::tile_kernel, kc::warps(8)]] void
norm_backward_long_rows(TileOut<R, 1, Width> weight_sums, ScatterSlice<T, 2> d_x,
                        NormHistory<T> all, Slice<W> weight, Slice<Computed<T>, 2> means,
                        Index steps, TileOut<Bias, 1, Width>... bias_sums) {
  require_alike(all.x, d_x, all.d_out);
  const Index across = tile_idx(1);
  const auto weights = kc::cast<Computed<T>>(kc::load<Width>(weight, across));
  Tile<Computed<T>, Rows, Width> products, upstreams;
  for (Index down = tile_idx(0) * steps; down < (tile_idx(0) + 1) * steps; ++down) {
    const NormTile<(sizeof...(Bias) > 0), T, Rows, Width> own(all, down, across);
    auto mean = [&](Index which) { return kc::load<Rows, 1>(means, down, which); };
    const auto normalised = own.normalised(), upstream = own.upstream();
    kc::scatter(d_x, own.gradient(normalised, upstream * weights, mean(0), mean(1)),
                kc::cast<Index>(kc::iota<0, Rows, 1>()) + down * Rows,
                kc::cast<Index>(kc::iota<1, 1, Width>()) + across * Width);
    products += upstream * normalised;
    upstreams += upstream;
  }
  weight_sums.store(kc::cast<R>(kc::reduce_sum<0>(products)));
  (bias_sums.store(kc::cast<Bias>(kc::reduce_sum<0>(upstreams))), ...);
}

/// Whether the runs' sums are worth their traffic and their launch. That is if strips would be long
/// and few, or if the cache cannot keep the inputs for their second reading.
template <bool Centres, class T>
bool prefers_sums(const Stream &stream, const Tensor<const T, 2> &x) {
  constexpr Index cached_bytes = Index{32} << 20;
  const Index processors = count_processors(stream), rows = x.extent(0), columns = x.extent(1);
  if (is_aligned(x))
    return rows > 14 * processors && (rows > kc::min(14 * columns, 34 * processors) ||
                                      x.size() * Index{sizeof(T)} > cached_bytes);
  // Unaligned strips take up to three times as long.
  return rows > (columns <= 1024 ? 14 : Centres || columns <= 4096 ? 6 : 22) * processors;
}

/// Calls `launch.operator()<Rows, Width, Warps, Strip, Each>()` for `norm_backward_both_ways`, if a
/// tile holds a row. Narrow strips make for enough runs, but blocks that take a multiprocessor each
/// should not need several waves. A strip's steps wait for each other, so more rows get more warps.
template <bool Centres, class T, class Launch>
bool with_strips(const Stream &stream, const Tensor<const T, 2> &x, Launch launch) {
  const Index rows_each = ceil_div(x.extent(0), count_processors(stream));
  const auto fit = make_fitter<widest_row<T> / 64>(x.extent(1), launch);
  if (fit.template operator()<2, 2, 4, 16, 16>(rows_each <= 1) ||
      fit.template operator()<8, 1, 16, 8, 8>(rows_each > 2) ||
      fit.template operator()<4, 2, 16, 16, 8>() ||
      fit.template operator()<2, 4, 16, 16, 8>(rows_each > 3) ||
      fit.template operator()<1, 4, 4, 16, 16>())
    return true;
  // Only these have the registers for long steps.
  if constexpr (!Centres)
    if (fit.template operator()<1, 8, 8, 16, 16>(rows_each > 4 && is_aligned(x)))
      return true;
  return fit.template operator()<1, 8, 16, 32, 8>() ||
         fit.template operator()<1, 16, 16, 64, 8>() ||
         fit.template operator()<1, 24, 16, 128, 16>() ||
         fit.template operator()<1, 32, 16, 128, 16>();
}

template <class DX, class DWeight, class X, class Weight, class S, class DOut, class... DBias>
void launch_norm_backward(const Call &call, Stream &stream, DX &d_x, DWeight &d_weight, const X &x,
                          const Weight &weight, const S &statistics, const DOut &d_out,
                          DBias &...d_bias) {
  using T = ElementIn<X>;
  using W = ElementIn<Weight>;
  using Real = Computed<T>;
  constexpr bool centres = sizeof...(DBias) > 0;
  const Index columns = extent(x, -1);
  call.expect("d_x", d_x, extents_of(x));
  call.expect("d_out", d_out, extents_of(x));
  call.expect("statistics", statistics, extents_with_rows_of(x, count_statistics(centres)));
  call.expect("weight", weight, {{columns}});
  call.expect("d_weight", d_weight, {{columns}});
  (call.expect("d_bias", d_bias, {{columns}}), ...);
  const auto from = call.fold<2>("x", x);
  const NormHistory<T> all{from, call.fold<2>("d_out", d_out),
                           call.fold<2>("statistics", statistics)};
  auto to = call.fold<2>("d_x", d_x);
  if (columns == 0)
    return;

  const Index rows = to.extent(0), processors = count_processors(stream);
  // `launch` takes a partition for each gradient, with a row for each run to leave its sums in.
  auto with_sums = [&]<int Width>(Index runs, auto launch) {
    auto sums = stream.allocate<Real>(centres ? 2 : 1, runs, columns);
    auto part = [&](Index which) {
      return kc::partition<1, Width>(sums.slice(which, which + 1).view(runs, columns));
    };
    if constexpr (centres)
      launch(part(0), part(1));
    else
      launch(part(0));
    launch_norm_sums(stream, sums, d_weight, d_bias...);
  };
  auto launch_with_sums = [&]<int Rows, int Least> {
    // The registers would not be fewer for a narrower tile.
    constexpr int width = std::bit_ceil(unsigned{Least});
    // As many as have the registers on one multiprocessor.
    const Index blocks = kc::max(3 - Rows * width * int{sizeof(T)} / 8192, 1);
    const Index runs = kc::min(blocks * processors, ceil_div(rows, Rows));
    with_sums.template operator()<width>(runs, [&](auto weight_sums, auto... bias_sums) {
      stream.launch<norm_backward_and_sums<Rows, warps_for_sums<centres, T>(Rows * width), T, W,
                                           width, std::conditional_t<true, Real, DBias>...>>(
          std::move(weight_sums), to, all, weight, std::move(bias_sums)...);
    });
  };
  auto launch_both_ways = [&]<int Rows, int Width, int Warps, int Strip, int Each> {
    stream.launch<norm_backward_both_ways<Rows, Width, Warps, Strip, Each, T, W, ElementIn<DWeight>,
                                          ElementIn<DBias>...>>(
        Grid{ceil_div(columns, Strip) + ceil_div(rows, Rows)}, to, d_weight, all, weight,
        d_bias...);
  };
  auto as_row = [&]<int Width>(auto &gradient) {
    return kc::partition<1, Width>(call.fold<2>("d_weight", gradient));
  };
  auto launch_one_row = [&]<int Width, int Warps> {
    stream
        .launch<norm_backward_one_row<Warps, T, W, ElementIn<DWeight>, Width, ElementIn<DBias>...>>(
            kc::partition<1, Width>(to), as_row.template operator()<Width>(d_weight), all, weight,
            as_row.template operator()<Width>(d_bias)...);
  };
  if (constexpr int unit = widest_row<T> / 64; rows == 1 && columns <= 16 * unit) {
    // With an element for each thread, there is no tail to put together.
    if (columns <= unit && !has_whole_vectors(from))
      return launch_one_row.template operator()<unit, unit / warp::size>();
    if (columns <= unit)
      return launch_one_row.template operator()<unit, 4>();
    if (columns <= 4 * unit)
      return launch_one_row.template operator()<4 * unit, 8>();
    return launch_one_row.template operator()<16 * unit, 16>();
  }
  if ((prefers_sums<centres>(stream, from) &&
       with_row_tile<T, widest_row<T> / 4>(columns, launch_with_sums)) ||
      with_strips<centres>(stream, from, launch_both_ways))
    return;

  auto means = stream.allocate<Real>(rows, 2);
  auto launch_means = [&]<int Warps> {
    stream.launch<norm_means_of_long_rows<Warps, centres, T, W>>(kc::partition<1, 2>(means), all,
                                                                 weight);
  };
  const bool has_many = rows > 4 * processors;
  has_many ? launch_means.template operator()<8>() : launch_means.template operator()<16>();
  auto launch_long = [&]<int Rows, int Width, class R, class... Bias>(Index each, auto weight_sums,
                                                                      auto... bias_sums) {
    stream.launch<norm_backward_long_rows<Rows, Width, T, W, R, Bias...>>(
        std::move(weight_sums), to, all, weight, means, ceil_div(each, Rows),
        std::move(bias_sums)...);
  };
  // So few rows need no third launch.
  if (constexpr int width = 128; rows <= 64)
    return launch_long.template operator()<32, width, ElementIn<DWeight>, ElementIn<DBias>...>(
        rows, as_row.template operator()<width>(d_weight),
        as_row.template operator()<width>(d_bias)...);
  constexpr int width = 256;
  const Index each = has_many ? 128 : 32;
  with_sums.template operator()<width>(ceil_div(rows, each), [&](auto... sums) {
    launch_long.template operator()<8, width, Real, std::conditional_t<true, Real, DBias>...>(
        each, std::move(sums)...);
  });
}

template <class DX, class X, class Weight, class S, class DOut>
concept NormGradients =
    NormOperands<DX, X, Weight> && NormOperands<DX, DOut, Weight> && NormStatistics<S, X>;

} // namespace detail

namespace kernels {

/// `statistics` is what `rms_norm` gave.
template <class DX, detail::Output<1> DWeight, class X, class Weight, class S, class DOut>
  requires detail::NormGradients<DX, X, Weight, S, DOut>
void rms_norm_backward(Stream &stream, DX &&d_x, DWeight &&d_weight, const X &x,
                       const Weight &weight, const S &statistics, const DOut &d_out) {
  detail::launch_norm_backward(detail::Call("rms_norm_backward"), stream, d_x, d_weight, x, weight,
                               statistics, d_out);
}

/// `statistics` is what `layer_norm` gave.
template <class DX, detail::Output<1> DWeight, detail::Output<1> DBias, class X, class Weight,
          class S, class DOut>
  requires detail::NormGradients<DX, X, Weight, S, DOut>
void layer_norm_backward(Stream &stream, DX &&d_x, DWeight &&d_weight, DBias &&d_bias, const X &x,
                         const Weight &weight, const S &statistics, const DOut &d_out) {
  detail::launch_norm_backward(detail::Call("layer_norm_backward"), stream, d_x, d_weight, x,
                               weight, statistics, d_out, d_bias);
}

} // namespace kernels
} // namespace kc
