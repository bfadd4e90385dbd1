// RMSNorm and LayerNorm along the last axis.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc {
namespace detail {

/// After this factor, no sum of squares overflows.
template <class Real>
inline constexpr Real shrink = sizeof(Real) == sizeof(float) ? 0x1p-96 : 0x1p-768;

/// Sums of squares along rows. Beside each stands that of the values scaled down, which takes its
/// place if it overflows.
template <class Real, int Rows, int Width> class Squares {
  using Values = Tile<Real, Rows, Width>;

public:
  Squares() = default;
  KC_INLINE explicit Squares(const Values &values)
      : plain_(values * values), scaled_((values * shrink<Real>)*(values * shrink<Real>)) {}

  KC_INLINE void add(const Values &values) {
    const Squares more(values);
    plain_ += more.plain_;
    scaled_ += more.scaled_;
  }

  /// `1 / sqrt(mean + epsilon)` for each row.
  KC_INLINE Tile<Real, Rows, 1> normaliser(Index columns, Real epsilon) const {
    const Real share = quick_reciprocal(static_cast<Real>(columns));
    const auto [plain, scaled] = kc::reduce<1>(plain_, scaled_, [](const auto &a, const auto &b) {
      return std::pair(a.first + b.first, a.second + b.second);
    });
    const auto overflowed = kc::isinf(plain);
    const auto unit = kc::select(overflowed, shrink<Real>, Real(1));
    return kc::rsqrt(kc::select(overflowed, scaled, plain) * share + epsilon * unit * unit) * unit;
  }

private:
  Values plain_, scaled_;
};

/// The same as `Squares::normaliser`. A block with one row can afford to branch on the overflow.
template <class Real, int Rows, int Width>
KC_INLINE Tile<Real, Rows, 1> normaliser_by_branch(const Tile<Real, Rows, Width> &values,
                                                   Index columns, Real epsilon) {
  if constexpr (Rows == 1)
    if (const auto total = kc::reduce_sum<1>(values * values); !kc::isinf(total).item())
      return kc::rsqrt(total * quick_reciprocal(Real(columns)) + epsilon);
  return Squares(values).normaliser(columns, epsilon);
}

/// LayerNorm works on each element's distance from the first of its row. Unlike the distance from
/// a rounded mean, that is exact where a row's elements are close together, and 0 where they are
/// equal. A quarter of it cannot overflow, and has a sixteenth of the variance.
template <class Values, class First, class Inside>
KC_INLINE Values quarter_distances(const Values &values, const First &first, const Inside &inside) {
  return kc::select(inside, values * 0.25F - first * 0.25F, 0);
}

/// The mean of the `quarter_distances` of rows that fit in a tile, and what is left without it.
template <class Real, int Rows, int Width>
KC_INLINE auto centre_rows(const Tile<Real, Rows, Width> &values, const Tile<Real, Rows, 1> &first,
                           Index columns) {
  auto centre = [&](const auto &inside) {
    const auto distances = quarter_distances(values, first, inside);
    const auto mean = kc::reduce_sum<1>(distances * quick_reciprocal(Real(columns)));
    return std::pair(mean, kc::select(inside, distances - mean, 0));
  };
  // The masks take as many instructions as all the rest, and most rows fill their tile.
  return columns < Width ? centre(columns_inside<Width>(columns)) : centre(true);
}

/// A row of any length, as RMSNorm sees it, or LayerNorm if it `Centres`.
template <bool Centres, class T> class LongRow {
  using Real = Computed<T>;

public:
  static constexpr int width = 2 * chunk_width;

  KC_INLINE LongRow(Slice<T, 2> x, Index row, float epsilon)
      : x_(x), row_(row), first_(kc::cast<Real>(kc::load<1, 1>(x, row, 0))) {
    const Index columns = x.extent(1);
    if constexpr (Centres) {
      Tile<Real, 1, width> shares;
      for (Index i = 0; i < chunks(); ++i)
        shares += chunk(i) * quick_reciprocal(Real(columns));
      mean_ = kc::reduce_sum<1>(shares);
    }
    Squares<Real, 1, width> squares;
    for (Index i = 0; i < chunks(); ++i)
      squares.add(kc::select(columns_inside<width>(columns, i), chunk(i) - mean_, 0));
    scale_ = squares.normaliser(columns, Real(epsilon) / (Centres ? 16 : 1));
  }

  KC_INLINE Index chunks() const { return ceil_div(x_.extent(1), width); }
  KC_INLINE Tile<Real, 1, width> normalised(Index i) const { return (chunk(i) - mean_) * scale_; }
  /// The row's first element, and the mean and the factor of the values that `chunk` gives.
  KC_INLINE Tile<Real, 1, 1> first() const { return first_; }
  KC_INLINE Tile<Real, 1, 1> mean() const { return mean_; }
  KC_INLINE Tile<Real, 1, 1> scale() const { return scale_; }

private:
  KC_INLINE Tile<Real, 1, width> chunk(Index i) const {
    const auto values = kc::cast<Real>(kc::load<1, width>(x_, row_, i));
    return Centres ? quarter_distances(values, first_, columns_inside<width>(x_.extent(1), i))
                   : values;
  }

  Slice<T, 2> x_;
  Index row_;
  Tile<Real, 1, 1> first_, mean_, scale_;
};

/// A function that gives a row's weights. Those of a short row are loaded now, while the row itself
/// is under way. A long row needs the registers until they are used.
template <int Width, class W> KC_INLINE auto load_beside(const Slice<W> &weight) {
  if constexpr (Width * sizeof(W) <= 16384)
    return [tile = kc::load<Width>(weight, 0)] { return tile; };
  else
    return [weight] { return kc::load<Width>(weight, 0); };
}

} // namespace detail

namespace kernels {

/// For rows that fit in a tile.
template <class T, class W, int Rows, int Width>
[[kc::tile_kernel, kc::warps(detail::warps_for_rows<T>(Rows *Width))]] void
rms_norm_kernel(TileOut<T, Rows, Width> out, Slice<T, 2> x, Slice<W> weight, float epsilon) {
  using Real = detail::Computed<T>;
  const Index columns = x.extent(1);
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == columns && columns <= Width);
  kc::may_alias(x, out);
  kc::require(weight.size() == columns);
  const auto values = kc::cast<Real>(kc::load_like(x, out));
  const auto weights = detail::load_beside<Width>(weight);
  const auto scale = detail::Squares(values).normaliser(columns, epsilon);
  out.store(kc::cast<T>(values * scale * kc::cast<Real>(weights())));
}

/// For rows that fit in a tile.
template <class T, class W, int Rows, int Width>
[[kc::tile_kernel, kc::warps(detail::warps_for_rows<T>(Rows *Width))]] void
layer_norm_kernel(TileOut<T, Rows, Width> out, Slice<T, 2> x, Slice<W> weight, Slice<W> bias,
                  float epsilon) {
  using Real = detail::Computed<T>;
  const Index columns = x.extent(1);
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == columns && columns <= Width);
  kc::may_alias(x, out);
  kc::require(weight.size() == columns && bias.size() == columns);
  const auto values = kc::cast<Real>(kc::load_like(x, out));
  const auto first = kc::cast<Real>(kc::load<Rows, 1>(x, out.index(0), out.index(1) * Width));
  const auto weights = detail::load_beside<Width>(weight);
  const auto biases = detail::load_beside<Width>(bias);
  const auto centred = detail::centre_rows(values, first, columns).second;
  const auto scale = detail::normaliser_by_branch(centred, columns, Real(epsilon) / 16);
  out.store(kc::cast<T>(centred * scale * kc::cast<Real>(weights()) + kc::cast<Real>(biases())));
}

} // namespace kernels

namespace detail {

/// For rows that fill a block's registers, and leave room for only a part of the weights at a time.
/// With a bias it is LayerNorm, and without one RMSNorm.
template <class T, class W, int Width, class... Bias>
[[kc::tile_kernel, kc::warps(warps_for_rows<T>(Width))]] void
norm_wide_rows(TileOut<T, 1, Width> out, Slice<T, 2> x, float epsilon, Slice<W> weight,
               Slice<Bias>... bias) {
  using Real = Computed<T>;
  constexpr int parts = 8, width = Width / parts;
  constexpr bool centres = sizeof...(Bias) > 0;
  const Index columns = x.extent(1);
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == columns && columns <= Width);
  kc::may_alias(x, out);
  kc::require(weight.size() == columns);
  require_alike(weight, bias...);
  // The first half has no padding.
  kc::require(columns > Width / 2 && out.extent(1) > Width / 2 && weight.size() > Width / 2);
  const auto first = kc::load<1, 1>(x, out.index(0), out.index(1) * Width);
  Tile<Real, 1, width> values[parts];
  for (int i = 0; i < parts; ++i)
    values[i] = kc::cast<Real>(kc::load<1, width>(x, out.index(0), out.index(1) * parts + i));
  if constexpr (centres) {

    auto masked = [&](int i, const auto &part) {
      return i < parts / 2 ? part : kc::select(columns_inside<width>(columns, i), part, 0);
    };
    Tile<Real, 1, width> shares;
    for (int i = 0; i < parts; ++i) {
      values[i] = masked(i, quarter_distances(values[i], kc::cast<Real>(first), true));
      shares += values[i] * quick_reciprocal(Real(columns));
    }
    const auto mean = kc::reduce_sum<1>(shares);
    for (int i = 0; i < parts; ++i)
      values[i] = masked(i, values[i] - mean);
  }
  auto sum_squares = [&] {
    Tile<Real, 1, width> squares;
    for (int i = 0; i < parts; ++i)
      squares += values[i] * values[i];
    return kc::reduce_sum<1>(squares);
  };
  // With so many elements for each thread, it pays to guard against overflow only when it happens.
  auto total = sum_squares();
  Real added = Real(epsilon) / (centres ? 16 : 1);
  if (kc::isinf(total).item()) {
    for (int i = 0; i < parts; ++i)
      values[i] *= shrink<Real>;
    total = sum_squares();
    added *= shrink<Real> * shrink<Real>;
  }
  const auto scale = kc::rsqrt(total * quick_reciprocal(Real(columns)) + added);
  for (int i = 0; i < parts; ++i) {
    const auto scaled = values[i] * scale * kc::cast<Real>(kc::load<width>(weight, i));
    out.store(kc::cast<T>((scaled + ... + kc::cast<Real>(kc::load<width>(bias, i)))), 0, i);
  }
}

/// For rows of any length. With a bias it is LayerNorm, and without one RMSNorm.
template <class T, class W, class... Bias>
[[kc::tile_kernel, kc::warps(32)]] void norm_long_rows(TileOut<T, 1, whole> out, Slice<T, 2> x,
                                                       float epsilon, Slice<W> weight,
                                                       Slice<Bias>... bias) {
  using Real = Computed<T>;
  kc::may_alias(x, out);
  const LongRow<(sizeof...(Bias) > 0), T> row(x, out.index(0), epsilon);
  constexpr int width = decltype(row)::width;
  // Backwards, because what was read last is likeliest to be in a cache.
  for (Index i = row.chunks() - 1; i >= 0; --i) {
    const auto scaled = row.normalised(i) * kc::cast<Real>(kc::load<width>(weight, i));
    out.store(kc::cast<T>((scaled + ... + kc::cast<Real>(kc::load<width>(bias, i)))), i);
  }
}

template <auto Kernel, class Out, class X, class Weight, class... Bias>
void launch_norm(const Call &call, Stream &stream, Out &out, const X &x, float epsilon,
                 const Weight &weight, const Bias &...bias) {
  const Index columns = extent(x, -1);
  call.expect("out", out, extents_of(x));
  call.expect("weight", weight, {{columns}});
  (call.expect("bias", bias, {{columns}}), ...);
  const auto from = call.fold<2>("x", x);
  auto to = call.fold<2>("out", out);
  using T = ElementIn<X>;
  // The weights take registers too.
  constexpr int widest = widest_row<T>,
                widest_plain = sizeof...(Bias) > 0 ? widest / 8 * 3 : widest / 2;
  if (with_row_tile<T, widest_plain>(columns, [&]<int Rows, int Width> {
        stream.launch<Kernel>(kc::partition<Rows, Width>(to), from, weight, bias..., epsilon);
      }))
    return;
  auto launch_wide = [&]<int Width> {
    stream.launch<KC_DEDUCE(norm_wide_rows)>(kc::partition<1, Width>(to), from, epsilon, weight,
                                             bias...);
  };
  if constexpr (widest_plain < widest / 2)
    if (columns <= widest / 2)
      return launch_wide.template operator()<widest / 2>();
  if (columns <= widest)
    return launch_wide.template operator()<widest>();
  stream.launch<KC_DEDUCE(norm_long_rows)>(kc::partition<1, whole>(to), from, epsilon, weight,
                                           bias...);
}

} // namespace detail

namespace kernels {

/// `out = x / sqrt(mean(x * x) + epsilon) * weight`
template <detail::Output Out, detail::Input<detail::rank_of<Out>> X, detail::Input<1> Weight>
  requires detail::Real<detail::ElementIn<X>> && detail::SameElements<Out, X>
void rms_norm(Stream &stream, Out &&out, const X &x, const Weight &weight, float epsilon = 1e-5F) {
  detail::launch_norm<KC_DEDUCE(rms_norm_kernel)>(detail::Call("rms_norm"), stream, out, x, epsilon,
                                                  weight);
}

/// `out = (x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias`
template <detail::Output Out, detail::Input<detail::rank_of<Out>> X, detail::Input<1> Weight,
          detail::Input<1> Bias>
  requires detail::Real<detail::ElementIn<X>> && detail::SameElements<Out, X> &&
           detail::SameElements<Weight, Bias>
void layer_norm(Stream &stream, Out &&out, const X &x, const Weight &weight, const Bias &bias,
                float epsilon = 1e-5F) {
  detail::launch_norm<KC_DEDUCE(layer_norm_kernel)>(detail::Call("layer_norm"), stream, out, x,
                                                    epsilon, weight, bias);
}

} // namespace kernels
} // namespace kc
