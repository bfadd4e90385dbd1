// The gradients of RMSNorm and LayerNorm.
//
// With `n` the normalised row and `g = d_out * weight`, the row's gradient is
// `(g - mean(g) - n * mean(g * n)) / deviation`, without `mean(g)` for RMSNorm. The weights'
// gradient is the sum of `d_out * n` over the rows. Each run adds up a strip of rows, and a second
// launch the strips, so that the result does not depend on timing.
#pragma once

#include <kc/kernels/norm.h>
#include <kc/kernels/sum.h>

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

/// For rows that fit in a tile, `Rows` at a time. With `bias_sums` it is LayerNorm's.
template <int Rows, class T, class W, int Strip, int Width, class... Bias>
[[kc::tile_kernel]] void norm_backward_rows(TileOut<T, Strip, whole> d_x,
                                            TileOut<Computed<T>, 1, Width> weight_sums,
                                            Slice<T, 2> x, Slice<W> weight, Slice<T, 2> d_out,
                                            float epsilon, TileOut<Bias, 1, Width>... bias_sums) {
  using Real = Computed<T>;
  constexpr bool centres = sizeof...(Bias) > 0;
  const Index columns = x.extent(1);
  kc::require(columns <= Width && d_x.extent(1) == columns && d_out.extent(1) == columns);
  const Real share = quick_reciprocal(Real(columns));
  const auto inside = columns_inside<Width>(columns);
  const auto weights = kc::load<Width>(weight, 0);
  Tile<Real, Rows, Width> products, upstreams;
  for (int step = 0; step < Strip / Rows; ++step) {
    const Index tile = d_x.index(0) * (Strip / Rows) + step;
    auto values = kc::cast<Real>(kc::load<Rows, Width>(x, tile, 0));
    const auto upstream = kc::cast<Real>(kc::load<Rows, Width>(d_out, tile, 0));
    const auto weighted = upstream * kc::cast<Real>(weights);
    NormTerms<Real, Rows> terms;
    if constexpr (centres) {
      values = quarter_distances(values, kc::cast<Real>(kc::load<Rows, 1>(x, tile, 0)), inside);
      values = kc::select(inside, values - kc::reduce_sum<1>(values * share), 0);
      terms.mean_gradient = kc::reduce_sum<1>(weighted * share);
    }
    // Without an epsilon, a row of padding has an infinite factor.
    terms.scale =
        kc::select(kc::iota<0, Rows, 1>() < x.extent(0) - tile * Rows,
                   Squares(values).normaliser(columns, Real(epsilon) / (centres ? 16 : 1)), 0);
    const auto normalised = values * terms.scale;
    terms.mean_product = kc::reduce_sum<1>(weighted * normalised) * share;
    d_x.store(kc::cast<T>(terms.template gradient<centres>(normalised, weighted)), step, 0);
    products += upstream * normalised;
    upstreams += upstream;
  }
  weight_sums.store(kc::reduce_sum<0>(products));
  (bias_sums.store(kc::reduce_sum<0>(upstreams)), ...);
}

/// The columns of the table that `norm_terms_long_rows` leaves for `norm_backward_long_rows`.
enum NormTerm : std::uint8_t {
  norm_first,
  norm_mean,
  norm_scale,
  norm_mean_gradient,
  norm_mean_product,
  norm_terms
};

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

  auto in_strips = [&]<int Strip, int Width>(auto launch) {
    const Index strips = ceil_div(from.extent(0), Strip);
    auto weight_sums = stream.allocate<Real>(strips, columns);
    if constexpr (sizeof...(DBias) == 0) {
      launch(kc::partition<1, Width>(weight_sums));
    } else {
      auto bias_sums = stream.allocate<Real>(strips, columns);
      launch(kc::partition<1, Width>(weight_sums), kc::partition<1, Width>(bias_sums));
      kernels::sum_columns(stream, d_bias..., bias_sums);
    }
    kernels::sum_columns(stream, d_weight, weight_sums);
  };
  // The sums take as many registers as the rows do.
  if (with_row_tile<T, widest_row<T> / 4>(columns, [&]<int Rows, int Width> {
        constexpr int strip = Rows < 4 ? 16 : 4 * Rows;
        in_strips.template operator()<strip, Width>([&](auto weight_sums, auto... bias_sums) {
          stream.launch<norm_backward_rows<Rows, T, ElementIn<Weight>, strip, Width,
                                           std::conditional_t<true, Real, DBias>...>>(
              kc::partition<strip, whole>(to), std::move(weight_sums), from, weight, upstream,
              epsilon, std::move(bias_sums)...);
        });
      }))
    return;
  constexpr int strip = 32, width = 256;
  auto table = stream.allocate<Real>(from.extent(0), Index{norm_terms});
  stream.launch<norm_terms_long_rows<(sizeof...(DBias) > 0), T, ElementIn<Weight>>>(
      kc::partition<1, whole>(table), from, weight, upstream, epsilon);
  in_strips.template operator()<strip, width>([&](auto weight_sums, auto... bias_sums) {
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
