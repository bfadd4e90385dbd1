// The gradients of RMSNorm and LayerNorm.
//
// With `n` the normalised row and `g = d_out * weight`, the row's gradient is
// `(g - mean(g) - n * mean(g * n)) / deviation`, without `mean(g)` for RMSNorm. The weights'
// gradient is the sum of `d_out * n` over the rows. A second launch finishes that, so that
// the result does not depend on timing.
#pragma once

#include <kc/kernels/norm.h>
#include <kc/kernels/norm_sums.h>

#include <bit>

namespace kc {
namespace detail {

/// What all the elements of each row have in common.
template <class Real, int Rows> struct NormTerms {
  Tile<Real, Rows, 1> scale, mean_gradient, mean_product;

  /// `scale` is for `quarter_distances`, if the norm centres.
  template <bool Centres, class Values>
  KC_INLINE Values gradient(const Values &normalised, const Values &weighted) const {
    if constexpr (Centres)
      return (weighted - mean_gradient - normalised * mean_product) * (scale * 0.25F);
    else
      return (weighted - normalised * mean_product) * scale;
  }
};

/// Rows that fit in a tile, and what the norm makes of them.
template <bool Centres, class T, int Rows, int Width> struct NormalisedRows {
  using Real = Computed<T>;
  using Values = Tile<Real, Rows, Width>;

  /// As they lie in memory.
  struct Inputs {
    KC_INLINE Inputs(const Slice<T, 2> &all_x, const Slice<T, 2> &all_d_out, Index tile)
        : x(kc::load<Rows, Width>(all_x, tile, 0)),
          d_out(kc::load<Rows, Width>(all_d_out, tile, 0)),
          first(kc::load<Rows, 1>(all_x, tile, 0)) {}

    Tile<T, Rows, Width> x, d_out;
    Tile<T, Rows, 1> first;
  };

  /// Only the first `rows` are no padding.
  KC_INLINE NormalisedRows(const Inputs &inputs, Index rows, Index columns, Real epsilon)
      : share(quick_reciprocal(Real(columns))), first(kc::cast<Real>(inputs.first)),
        values(kc::cast<Real>(inputs.x)) {
    if constexpr (Centres) {
      const auto centred = centre_rows(values, first, columns);
      mean = centred.first;
      values = centred.second;
    }
    // Without an epsilon, a row of padding has an infinite factor.
    scale = kc::select(kc::iota<0, Rows, 1>() < rows,
                       Squares(values).normaliser(columns, epsilon / (Centres ? 16 : 1)), 0);
    values *= scale;
  }

  KC_INLINE Tile<T, Rows, Width> gradient(const Values &weighted) const {
    const NormTerms<Real, Rows> terms{scale, kc::reduce_sum<1>(weighted) * share,
                                      kc::reduce_sum<1>(weighted * values) * share};
    return kc::cast<T>(terms.template gradient<Centres>(values, weighted));
  }

  Real share;
  Tile<Real, Rows, 1> first, mean, scale;
  Values values;
};

/// A thread has up to 64 bytes of each input, and then needs all its registers.
template <class T> constexpr int warps_for_sums(int size) {
  return kc::max(size * int{sizeof(T)} / 2048, 4);
}

/// The runs take the tiles of rows in turns, and add up the weights' gradient on their way. With
/// `bias_sums` it is LayerNorm's.
template <int Rows, class T, class W, int Width, class... Bias>
[[kc::tile_kernel, kc::warps(warps_for_sums<T>(Rows *Width))]] void
norm_backward_and_sums(TileOut<Computed<T>, 1, Width> weight_sums, ScatterSlice<T, 2> d_x,
                       Slice<T, 2> x, Slice<W> weight, Slice<T, 2> d_out, float epsilon,
                       TileOut<Bias, 1, Width>... bias_sums) {
  using Real = Computed<T>;
  using Normalised = NormalisedRows<(sizeof...(Bias) > 0), T, Rows, Width>;
  const Index rows = x.extent(0), columns = x.extent(1);
  require_alike(x, d_x, d_out);
  kc::require(columns <= Width && weight.size() == columns);
  Tile<Real, Rows, Width> products, upstreams;
  typename Normalised::Inputs next(x, d_out, tile_idx(0));
  for (Index tile = tile_idx(0); tile * Rows < rows; tile += tile_count(0)) {
    const auto inputs = next;
    const auto weights = kc::load<Width>(weight, 0);
    // The sums leave registers for few blocks, so each must keep memory busy while it computes.
    next = {x, d_out, tile + tile_count(0)};
    const Normalised normalised(inputs, rows - tile * Rows, columns, epsilon);
    const auto upstream = kc::cast<Real>(inputs.d_out);
    products += upstream * normalised.values;
    upstreams += upstream;
    kc::scatter(d_x, normalised.gradient(upstream * kc::cast<Real>(weights)),
                kc::cast<Index>(kc::iota<0, Rows, 1>()) + tile * Rows, kc::iota<1, 1, Width>());
  }
  weight_sums.store(kc::reduce_sum<0>(products));
  (bias_sums.store(kc::reduce_sum<0>(upstreams)), ...);
}

/// Leaves the weights' gradient to a launch that reads the inputs again.
template <bool Centres, class T, class W, int Rows, int Width>
[[kc::tile_kernel, kc::warps(warps_for_rows<T>(2 * Rows * Width))]] void
norm_backward_rows(TileOut<T, Rows, Width> d_x, TileOut<Computed<T>, Rows, whole> table,
                   Slice<T, 2> x, Slice<W> weight, Slice<T, 2> d_out, float epsilon) {
  using Real = Computed<T>;
  using Normalised = NormalisedRows<Centres, T, Rows, Width>;
  const Index columns = x.extent(1);
  require_alike(x, d_x, d_out);
  kc::require(columns <= Width && weight.size() == columns);
  const typename Normalised::Inputs inputs(x, d_out, d_x.index(0));
  const auto weights = load_beside<Width>(weight);
  const Normalised normalised(inputs, Rows, columns, epsilon);
  d_x.store(normalised.gradient(kc::cast<Real>(inputs.d_out) * kc::cast<Real>(weights())));
  if constexpr (Centres) {
    table.store(normalised.first, Index{norm_first});
    table.store(normalised.mean, Index{norm_mean});
  }
  table.store(normalised.scale, Index{norm_scale});
}

template <bool Centres, class T, class W>
[[kc::tile_kernel, kc::warps(32)]] void norm_terms_long_rows(TileOut<Computed<T>, 1, whole> table,
                                                             Slice<T, 2> x, Slice<W> weight,
                                                             Slice<T, 2> d_out, float epsilon) {
  using Real = Computed<T>;
  const LongRow<Centres, T> row(x, table.index(0), epsilon);
  constexpr int width = decltype(row)::width;
  Tile<Real, 1, width> gradients, products;
  for (Index i = row.chunks() - 1; i >= 0; --i) {
    const auto weighted = kc::cast<Real>(kc::load<1, width>(d_out, table.index(0), i)) *
                          kc::cast<Real>(kc::load<width>(weight, i));
    gradients += weighted;
    products += weighted * row.normalised(i);
  }
  const Real share = quick_reciprocal(Real(x.extent(1)));
  table.store(row.first(), Index{norm_first});
  table.store(row.mean(), Index{norm_mean});
  table.store(row.scale(), Index{norm_scale});
  table.store(kc::reduce_sum<1>(gradients) * share, Index{norm_mean_gradient});
  table.store(kc::reduce_sum<1>(products) * share, Index{norm_mean_product});
}

template <class T, class W, int Strip, int Width, class... Bias>
[[kc::tile_kernel]] void
norm_backward_long_rows(TileOut<T, Strip, Width> d_x, TileOut<Computed<T>, 1, Width> weight_sums,
                        Slice<T, 2> x, Slice<W> weight, Slice<T, 2> d_out,
                        Slice<Computed<T>, 2> table, TileOut<Bias, 1, Width>... bias_sums) {
  using Real = Computed<T>;
  constexpr bool centres = sizeof...(Bias) > 0;
  auto term = [&](Index which) { return kc::load<Strip, 1>(table, d_x.index(0), which); };
  const NormTerms<Real, Strip> terms{term(norm_scale), term(norm_mean_gradient),
                                     term(norm_mean_product)};
  auto values = kc::cast<Real>(kc::load_like(x, d_x));
  if constexpr (centres)
    values = quarter_distances(values, term(norm_first),
                               columns_inside<Width>(x.extent(1), d_x.index(1))) -
             term(norm_mean);
  const auto normalised = values * terms.scale;
  const auto upstream = kc::cast<Real>(kc::load_like(d_out, d_x));
  const auto weighted = upstream * kc::cast<Real>(kc::load<Width>(weight, d_x.index(1)));
  d_x.store(kc::cast<T>(terms.template gradient<centres>(normalised, weighted)));
  weight_sums.store(kc::reduce_sum<0>(upstream * normalised));
  (bias_sums.store(kc::reduce_sum<0>(upstream)), ...);
}

template <class DX, class DWeight, class X, class Weight, class DOut, class... DBias>
void launch_norm_backward(const Call &call, Stream &stream, DX &d_x, DWeight &d_weight, const X &x,
                          const Weight &weight, const DOut &d_out, float epsilon,
                          DBias &...d_bias) {
  using T = ElementIn<X>;
  using Real = Computed<T>;
  const Index columns = extent(x, -1);
  call.expect("d_x", d_x, extents_of(x));
  call.expect("d_out", d_out, extents_of(x));
  call.expect("weight", weight, {{columns}});
  call.expect("d_weight", d_weight, {{columns}});
  (call.expect("d_bias", d_bias, {{columns}}), ...);
  const auto from = call.fold<2>("x", x), upstream = call.fold<2>("d_out", d_out);
  auto to = call.fold<2>("d_x", d_x);
  if (columns == 0)
    return;

  using W = ElementIn<Weight>;
  constexpr bool centres = sizeof...(DBias) > 0;
  const Index rows = from.extent(0), processors = count_processors(stream);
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
    launch_norm_sums(stream, SharesOfRuns<centres, Real>{sums}, runs, d_weight, d_bias...);
  };
  // The runs' sums are worth their traffic only if each stands for several rows.
  const bool has_many_rows = rows > 2 * processors;
  if (has_many_rows && with_row_tile<T, widest_row<T> / 4>(columns, [&]<int Rows, int Least> {
        // The registers would not be fewer for a narrower tile.
        constexpr int width = std::bit_ceil(unsigned{Least});
        // As many as have the registers on one multiprocessor.
        const Index blocks = kc::max(3 - Rows * width * int{sizeof(T)} / 8192, 1);
        const Index runs = kc::min(blocks * processors, ceil_div(rows, Rows));
        with_sums.template operator()<width>(runs, [&](auto weight_sums, auto... bias_sums) {
          stream.launch<
              norm_backward_and_sums<Rows, T, W, width, std::conditional_t<true, Real, DBias>...>>(
              std::move(weight_sums), to, from, weight, upstream, epsilon, std::move(bias_sums)...);
        });
      }))
    return;

  auto table = stream.allocate<Real>(rows, Index{norm_terms});
  // Narrow rows come here only if they are few, and then padding costs nothing.
  if (with_row_tile<T, widest_row<T> / 2, 1024>(columns, [&]<int Rows, int Width> {
        stream.launch<norm_backward_rows<centres, T, W, Rows, Width>>(
            kc::partition<Rows, Width>(to), kc::partition<Rows, whole>(table), from, weight,
            upstream, epsilon);
      })) {
    if (has_many_rows)
      return stream.launch<KC_DEDUCE(add_many_norm_shares)>(
          kc::partition<32>(d_weight), from, upstream, table, kc::partition<32>(d_bias)...);
    return launch_norm_sums(stream, SharesOfElements<centres, T>{from, upstream, table}, rows,
                            d_weight, d_bias...);
  }

  constexpr int strip = 32, width = 256;
  stream.launch<norm_terms_long_rows<centres, T, W>>(kc::partition<1, whole>(table), from, weight,
                                                     upstream, epsilon);
  with_sums.template operator()<width>(
      ceil_div(rows, strip), [&](auto weight_sums, auto... bias_sums) {
        stream.launch<KC_DEDUCE(norm_backward_long_rows)>(kc::partition<strip, width>(to),
                                                          std::move(weight_sums), from, weight,
                                                          upstream, table, std::move(bias_sums)...);
      });
}

template <class DX, class X, class DOut>
concept NormGradients = Output<DX> && Input<X, rank_of<DX>> && Input<DOut, rank_of<DX>> &&
                        Real<ElementIn<X>> && SameElements<DX, X, DOut>;

} // namespace detail

namespace kernels {

template <class DX, detail::Output<1> DWeight, class X, detail::Input<1> Weight, class DOut>
  requires detail::NormGradients<DX, X, DOut>
void rms_norm_backward(Stream &stream, DX &&d_x, DWeight &&d_weight, const X &x,
                       const Weight &weight, const DOut &d_out, float epsilon = 1e-5F) {
  detail::launch_norm_backward(detail::Call("rms_norm_backward"), stream, d_x, d_weight, x, weight,
                               d_out, epsilon);
}

template <class DX, detail::Output<1> DWeight, detail::Output<1> DBias, class X,
          detail::Input<1> Weight, class DOut>
  requires detail::NormGradients<DX, X, DOut>
void layer_norm_backward(Stream &stream, DX &&d_x, DWeight &&d_weight, DBias &&d_bias, const X &x,
                         const Weight &weight, const DOut &d_out, float epsilon = 1e-5F) {
  detail::launch_norm_backward(detail::Call("layer_norm_backward"), stream, d_x, d_weight, x,
                               weight, d_out, epsilon, d_bias);
}

} // namespace kernels
} // namespace kc
