// The gradients of RMSNorm and LayerNorm.
//
// With `n` the normalised row and `g = d_out * weight`, the row's gradient is
// `(g - mean(g) - n * mean(g * n)) / deviation`, without `mean(g)` for RMSNorm. The weights'
// gradient is the sum of `d_out * n` over the rows, in an order that does not depend on timing.
#pragma once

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
  /// Writes the gradient of whole rows, which are tile `down` of `d_x`.
  template <class W>
  KC_INLINE void write_gradient(ScatterSlice<T, 2> d_x, Index down, const Values &normalised,
                                const Tile<W, Width> &weights) const {
    const Real share = quick_reciprocal(Real(d_x.extent(1)));
    const Values weighted = upstream() * kc::cast<Real>(weights);
    kc::scatter(d_x,
                gradient(normalised, weighted, kc::reduce_sum<1>(weighted) * share,
                         kc::reduce_sum<1>(weighted * normalised) * share),
                kc::cast<Index>(kc::iota<0, Rows, 1>()) + down * Rows, kc::iota<1, 1, Width>());
  }

private:
  Tile<T, Rows, Width> x_, d_out_;
  Tile<T, Rows, 1> first_;
  Column scale_, mean_;
};

/// A thread has up to 64 bytes of each input, and then needs all its registers.
template <class T> constexpr int warps_for_sums(int size) {
  return kc::max(size * int{sizeof(T)} / 2048, 4);
}

// With an output for the bias these are LayerNorm's, and without one RMSNorm's.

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
  for (Index down = tile_idx(0); down * Rows < rows; down += tile_count(0)) {
    const auto own = next;
    const auto weights = kc::load<Width>(weight, 0);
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

/// The columns that one run adds up, for rows of up to `width`. Narrow strips make for enough runs,
/// but the widest rows' blocks take a multiprocessor each, and should not need several waves.
constexpr int strip_width(int width) { return width <= 4096 ? 16 : width <= 8192 ? 32 : 128; }

/// The first runs each add up a strip of columns, and the others each take a tile of rows. That
/// reads the inputs twice, but needs no second launch.
template <int Rows, int Width, class T, class W, class R, class... Bias>
[[kc::tile_kernel, kc::warps(warps_for_rows<T>(2 * Rows * Width))]] void
norm_backward_both_ways(ScatterSlice<T, 2> d_x, ScatterSlice<R> d_weight, NormHistory<T> all,
                        Slice<W> weight, ScatterSlice<Bias>... d_bias) {
  constexpr bool centres = sizeof...(Bias) > 0;
  constexpr int strip = strip_width(Width),
                step = 16 * warp::size * warps_for_rows<T>(2 * Rows * Width) / strip;
  const Index columns = all.x.extent(1);
  require_alike(all.x, d_x, all.d_out);
  kc::require(columns <= Width && weight.size() == columns);
  if (const Index down = tile_idx(0) - ceil_div(columns, strip); down >= 0) {
    const NormTile<centres, T, Rows, Width> own(all, down, 0);
    const auto weights = load_beside<Width>(weight);
    return own.write_gradient(d_x, down, own.normalised(columns), weights());
  }
  Tile<Computed<T>, step, strip> products, upstreams;
  // Backwards, so that the first rows are still in the cache for the later runs.
  for (Index down = ceil_div(all.x.extent(0), step) - 1; down >= 0; --down) {
    const NormTile<centres, T, step, strip> own(all, down, tile_idx(0));
    products += own.upstream() * own.normalised();
    upstreams += own.upstream();
  }
  const auto places = kc::iota<1, 1, strip>() + static_cast<int>(tile_idx(0)) * strip;
  kc::scatter(d_weight, kc::cast<R>(kc::reduce_sum<0>(products)), places);
  (kc::scatter(d_bias, kc::cast<Bias>(kc::reduce_sum<0>(upstreams)), places), ...);
}

/// Gives each row's `mean(g)` and `mean(g * n)`.
template <bool Centres, class T, class W>
[[kc::tile_kernel, kc::warps(32)]] void
norm_means_of_long_rows(TileOut<Computed<T>, 1, 2> means, NormHistory<T> all, Slice<W> weight) {
  using Real = Computed<T>;
  constexpr int width = 2 * chunk_width;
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

template <class T, class W, int Rows, int Width, class... Bias>
[[kc::tile_kernel]] void
norm_backward_long_rows(TileOut<T, Rows, Width> d_x, TileOut<Computed<T>, 1, Width> weight_sums,
                        NormHistory<T> all, Slice<W> weight, Slice<Computed<T>, 2> means,
                        TileOut<Bias, 1, Width>... bias_sums) {
  const NormTile<(sizeof...(Bias) > 0), T, Rows, Width> own(all, d_x.index(0), d_x.index(1));
  auto mean = [&](Index which) { return kc::load<Rows, 1>(means, d_x.index(0), which); };
  const auto normalised = own.normalised(), upstream = own.upstream();
  const auto weighted = upstream * kc::cast<Computed<T>>(kc::load<Width>(weight, d_x.index(1)));
  d_x.store(own.gradient(normalised, weighted, mean(0), mean(1)));
  weight_sums.store(kc::reduce_sum<0>(upstream * normalised));
  (bias_sums.store(kc::reduce_sum<0>(upstream)), ...);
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
  const NormHistory<T> all{call.fold<2>("x", x), call.fold<2>("d_out", d_out),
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
  // The runs' sums are worth their traffic and their launch only if the strips would be long and
  // few, or if the cache cannot keep the inputs for their second reading.
  constexpr Index cached_bytes = Index{32} << 20;
  // Unaligned strips take three times as long, and LayerNorm's take all the registers too.
  const bool is_dense = is_aligned(x);
  const Index cost = is_dense ? rows : 3 * rows;
  const bool has_many_rows =
      cost > 10 * processors &&
      (cost > 2 * columns || (centres && !is_dense) || to.size() * Index{sizeof(T)} > cached_bytes);
  auto launch_with_sums = [&]<int Rows, int Width, int Warps>(Index blocks) {
    const Index runs = kc::min(blocks * processors, ceil_div(rows, Rows));
    with_sums.template operator()<Width>(runs, [&](auto weight_sums, auto... bias_sums) {
      stream.launch<norm_backward_and_sums<Rows, Warps, T, W, Width,
                                           std::conditional_t<true, Real, DBias>...>>(
          std::move(weight_sums), to, all, weight, std::move(bias_sums)...);
    });
  };
  if (has_many_rows && with_row_tile<T, widest_row<T> / 4>(columns, [&]<int Rows, int Least> {
        // The registers would not be fewer for a narrower tile.
        constexpr int width = std::bit_ceil(unsigned{Least});
        // As many as have the registers on one multiprocessor.
        const Index blocks = kc::max(3 - Rows * width * int{sizeof(T)} / 8192, 1);
        // An unaligned row takes a guard and a register for each element, which LayerNorm lacks.
        const bool is_cramped = centres && !is_dense && width >= 512;
        if constexpr (centres && Rows > 1 && width >= 512)
          if (is_cramped)
            return launch_with_sums.template operator()<1, width, width / 128>(3072 / width);
        launch_with_sums.template operator()<Rows, width, warps_for_sums<T>(Rows * width)>(
            is_cramped ? kc::min(blocks, Index{2}) : blocks);
      }))
    return;

  // Narrow rows come here only if they are few, and then padding costs nothing.
  if (with_row_tile<T, widest_row<T> / 2, 1024>(columns, [&]<int Rows, int Width> {
        stream.launch<
            norm_backward_both_ways<Rows, Width, T, W, ElementIn<DWeight>, ElementIn<DBias>...>>(
            Grid{ceil_div(columns, strip_width(Width)) + ceil_div(rows, Rows)}, to, d_weight, all,
            weight, d_bias...);
      }))
    return;

  constexpr int height = 32, width = 256;
  auto means = stream.allocate<Real>(rows, 2);
  stream.launch<norm_means_of_long_rows<centres, T, W>>(kc::partition<1, 2>(means), all, weight);
  with_sums.template operator()<width>(
      ceil_div(rows, height), [&](auto weight_sums, auto... bias_sums) {
        stream.launch<KC_DEDUCE(norm_backward_long_rows)>(kc::partition<height, width>(to),
                                                          std::move(weight_sums), all, weight,
                                                          means, std::move(bias_sums)...);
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
