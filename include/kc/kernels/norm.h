// RMSNorm and LayerNorm along the last axis.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc {
namespace detail {

/// After this factor, no sum of squares overflows.
template <class Real>
inline constexpr Real shrink = sizeof(Real) == sizeof(float) ? 0x1p-96 : 0x1p-768;

struct AddPairs {
  template <class Pair> KC_INLINE Pair operator()(const Pair &a, const Pair &b) const {
    return {a.first + b.first, a.second + b.second};
  }
};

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
    const auto [plain, scaled] = kc::reduce<1>(plain_, scaled_, AddPairs());
    const auto overflowed = kc::isinf(plain);
    const auto unit = kc::select(overflowed, shrink<Real>, Real(1));
    return kc::rsqrt(kc::select(overflowed, scaled, plain) * share + epsilon * unit * unit) * unit;
  }

private:
  Values plain_, scaled_;
};

/// LayerNorm works on each element's distance from the first of its row. Unlike the distance from
/// a rounded mean, that is exact where a row's elements are close together, and 0 where they are
/// equal. A quarter of it cannot overflow, and has a sixteenth of the variance.
template <class Values, class First, class Inside>
KC_INLINE Values quarter_distances(const Values &values, const First &first, const Inside &inside) {
  return kc::select(inside, values * 0.25F - first * 0.25F, 0);
}

/// What the backward pass needs of a row: its factor, and for LayerNorm its mean. The latter's are
/// those of the `quarter_distances`.
constexpr int count_statistics(bool centres) { return centres ? 2 : 1; }

template <bool Centres, class Column> struct Statistics {
  KC_INLINE void store(NoOutput) const {}
  KC_INLINE void store(const auto &out) const {
    // Which spares the division that finds the piece.
    kc::require(out.extent(1) == count_statistics(Centres));
    out.store(scale, 0, 0);
    if constexpr (Centres)
      out.store(mean, 0, 1);
  }

  Column scale, mean = {};
};

/// A row of any length, as RMSNorm sees it, or LayerNorm if it `Centres`.
template <bool Centres, class T> class LongRow {
  using Real = Computed<T>;

public:
  static constexpr int width = 2 * chunk_width;

  KC_INLINE LongRow(Slice<T, 2> x, Index row, Computed<T> epsilon)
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
    scale_ = squares.normaliser(columns, epsilon / (Centres ? 16 : 1));
  }

  KC_INLINE Index chunks() const { return ceil_div(x_.extent(1), width); }
  KC_INLINE Tile<Real, 1, width> normalised(Index i) const { return (chunk(i) - mean_) * scale_; }
  KC_INLINE auto statistics() const { return Statistics<Centres, Tile<Real, 1, 1>>{scale_, mean_}; }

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
template <int Width, int MostBytes = 16384, class W>
KC_INLINE auto load_beside(const Slice<W> &weight) {
  if constexpr (Width * sizeof(W) <= MostBytes)
    return [tile = kc::load<Width>(weight, 0)] { return tile; };
  else
    return [weight] { return kc::load<Width>(weight, 0); };
}

/// For rows that fit in a tile. Gives their statistics.
template <class T, class W, int Rows, int Width>
auto normalise_rows(const TileOut<T, Rows, Width> &out, Slice<T, 2> x, Computed<T> epsilon,
                    Slice<W> weight) {
  using Real = Computed<T>;
  const Index columns = x.extent(1);
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == columns && columns <= Width);
  kc::may_alias(x, out);
  kc::require(weight.size() == columns);
  const auto values = kc::cast<Real>(kc::load_like(x, out));
  const auto weights = load_beside<Width>(weight);
  Tile<Real, Rows, 1> scale;
  // A branch costs barriers, and a second sum only a small tile's few instructions.
  bool may_overflow = true;
  if constexpr (Rows * Width > 1024) {
    const auto squares = kc::reduce_sum<1>(values * values);
    scale = kc::rsqrt(squares * quick_reciprocal(Real(columns)) + epsilon);
    may_overflow = kc::any<0>(kc::isinf(squares)).item();
  }
  if (may_overflow)
    scale = Squares(values).normaliser(columns, epsilon);
  out.store(kc::cast<T>(values * scale * kc::cast<Real>(weights())));
  return Statistics<false, Tile<Real, Rows, 1>>{scale};
}

template <class T, class W, int Rows, int Width>
auto normalise_rows(const TileOut<T, Rows, Width> &out, Slice<T, 2> x, Computed<T> epsilon,
                    Slice<W> weight, Slice<W> bias) {
  using Real = Computed<T>;
  const Index columns = x.extent(1);
  kc::require(out.extent(0) == x.extent(0) && out.extent(1) == columns && columns <= Width);
  kc::may_alias(x, out);
  kc::require(weight.size() == columns && bias.size() == columns);
  auto values = kc::cast<Real>(kc::load_like(x, out));
  const auto weights = load_beside<Width, 8192>(weight);
  const auto biases = load_beside<Width, 8192>(bias);
  Tile<Real, Rows, 1> first;
  // In a cluster, a block must not read what another may store.
  if constexpr (Width > widest_row<T>)
    first = kc::reduce_sum<1>(kc::select(kc::iota<1, 1, Width>() == 0, values, 0));
  else
    first = kc::cast<Real>(kc::load<Rows, 1>(x, out.index(0), out.index(1) * Width));

  // One pass gives the variance as a difference, which may cancel only so many bits as the result
  // can spare. Nearly all rows pass, and the careful way has twice the instructions.
  constexpr Real most_cancelled = sizeof(T) == 2 ? 256 : 8;
  const Real share = quick_reciprocal(Real(columns));
  const auto [sum, squares] = kc::reduce<1>(values, values * values, AddPairs());
  const auto mean = sum * share, variance = squares * share - mean * mean;
  auto scale = kc::rsqrt(variance + epsilon), shift = -mean * scale;
  Statistics<true, Tile<Real, Rows, 1>> statistics{4 * scale, quarter_distances(mean, first, true)};
  if (!kc::all<0>(mean * mean <= variance * most_cancelled && !kc::isinf(squares)).item()) {
    const auto inside = columns_inside<Width>(columns);
    const auto distances = quarter_distances(values, first, inside);
    statistics.mean = kc::reduce_sum<1>(distances * share);
    values = kc::select(inside, distances - statistics.mean, 0);
    scale = statistics.scale = Squares(values).normaliser(columns, epsilon / 16);
    shift = {};
  }
  out.store(
      kc::cast<T>((values * scale + shift) * kc::cast<Real>(weights()) + kc::cast<Real>(biases())));
  return statistics;
}

} // namespace detail

namespace kernels {

/// For rows that fit in a tile.
template <class T, class W, int Rows, int Width>
[[kc::tile_kernel, kc::warps(detail::warps_for_rows<T>(Rows *Width))]] void
rms_norm_kernel(TileOut<T, Rows, Width> out, Slice<T, 2> x, Slice<W> weight,
                detail::Computed<T> epsilon) {
  detail::normalise_rows(out, x, epsilon, weight);
}

/// For rows that fit in a tile.
template <class T, class W, int Rows, int Width>
[[kc::tile_kernel, kc::warps(detail::warps_for_rows<T>(Rows *Width))]] void
layer_norm_kernel(TileOut<T, Rows, Width> out, Slice<T, 2> x, Slice<W> weight, Slice<W> bias,
                  detail::Computed<T> epsilon) {
  detail::normalise_rows(out, x, epsilon, weight, bias);
}

} // namespace kernels

namespace detail {

// With a bias these are LayerNorm, and without one RMSNorm. `S` is a `TileOut` or `NoOutput`.

template <int Warps, class S, class T, class W, int Rows, int Width, class... Bias>
[[kc::tile_kernel, kc::warps(Warps)]] void norm_rows(TileOut<T, Rows, Width> out, S statistics,
                                                     Slice<T, 2> x, Computed<T> epsilon,
                                                     Slice<W> weight, Slice<Bias>... bias) {
  normalise_rows(out, x, epsilon, weight, bias...).store(statistics);
}

template <int Blocks, class S, class T, class W, int Width, class... Bias>
[[kc::tile_kernel, kc::spread(Blocks),
  kc::warps(sizeof...(Bias) > 0 ? 16 : warps_for_rows<T>(Width / Blocks))]] void
norm_in_cluster(TileOut<T, 1, Width> out, S statistics, Slice<T, 2> x, Computed<T> epsilon,
                Slice<W> weight, Slice<Bias>... bias) {
  normalise_rows(out, x, epsilon, weight, bias...).store(statistics);
}

/// For rows that fill a block's registers, and leave room for only a part of the weights at a time.
template <class S, class T, class W, int Width, class... Bias>
[[kc::tile_kernel, kc::warps(warps_for_rows<T>(Width, 40960))]] void
norm_wide_rows(TileOut<T, 1, Width> out, S statistics, Slice<T, 2> x, Computed<T> epsilon,
               Slice<W> weight, Slice<Bias>... bias) {
  using Real = Computed<T>;
  constexpr int parts = Width % 5 == 0 ? 10 : 8, width = Width / parts;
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
  Tile<Real, 1, 1> mean;
  if constexpr (centres) {
    auto masked = [&](int i, const auto &part) {
      return i < parts / 2 ? part : kc::select(columns_inside<width>(columns, i), part, 0);
    };
    Tile<Real, 1, width> shares;
    for (int i = 0; i < parts; ++i) {
      values[i] = masked(i, quarter_distances(values[i], kc::cast<Real>(first), true));
      shares += values[i] * quick_reciprocal(Real(columns));
    }
    mean = kc::reduce_sum<1>(shares);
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
  Real added = epsilon / (centres ? 16 : 1), unit = 1;
  if (kc::isinf(total).item()) {
    for (int i = 0; i < parts; ++i)
      values[i] *= shrink<Real>;
    total = sum_squares();
    added *= shrink<Real> * shrink<Real>;
    unit = shrink<Real>;
  }
  const auto scale = kc::rsqrt(total * quick_reciprocal(Real(columns)) + added);
  for (int i = 0; i < parts; ++i) {
    const auto scaled = values[i] * scale * kc::cast<Real>(kc::load<width>(weight, i));
    out.store(kc::cast<T>((scaled + ... + kc::cast<Real>(kc::load<width>(bias, i)))), 0, i);
  }
  Statistics<centres, Tile<Real, 1, 1>>{scale * unit, mean}.store(statistics);
}

/// For rows of any length.
template <class S, class T, class W, class... Bias>
[[kc::tile_kernel, kc::warps(32)]] void norm_long_rows(TileOut<T, 1, whole> out, S statistics,
                                                       Slice<T, 2> x, Computed<T> epsilon,
                                                       Slice<W> weight, Slice<Bias>... bias) {
  using Real = Computed<T>;
  kc::may_alias(x, out);
  const LongRow<(sizeof...(Bias) > 0), T> row(x, out.index(0), epsilon);
  constexpr int width = decltype(row)::width;
  row.statistics().store(statistics);
  // Backwards, because what was read last is likeliest to be in a cache.
  for (Index i = row.chunks() - 1; i >= 0; --i) {
    const auto scaled = row.normalised(i) * kc::cast<Real>(kc::load<width>(weight, i));
    out.store(kc::cast<T>((scaled + ... + kc::cast<Real>(kc::load<width>(bias, i)))), i);
  }
}

/// Calls `launch.operator()<Rows, Width, Warps>()` for rows of up to 3 KiB, and else gives false.
template <bool Centres, class T, class Launch>
bool with_short_norm_tile(const Stream &stream, const Tensor<const T, 2> &x, Launch launch) {
  const Index rows_each = ceil_div(x.extent(0), count_processors(stream));
  const auto fit = make_fitter<widest_row<T> / 512>(x.extent(1), launch);
  // A launch whose blocks all start at once lasts as long as one thread's instructions do. With
  // many rows, what each thread pays once counts as much as its elements, so it gets more of them.
  // An unaligned element takes more instructions already.
  const bool is_dense = is_aligned(x), has_few = rows_each <= 5,
             has_many = rows_each > (is_dense ? 24 : 48);
  return fit.template operator()<1, 2, 1>(has_few) || fit.template operator()<1, 4, 2>(has_few) ||
         fit.template operator()<1, 8, 4>(has_few) ||
         fit.template operator()<1, 16, 8>(is_dense ? rows_each <= 1 : has_few) ||
         fit.template operator()<16, 1, 2>(has_many) ||
         fit.template operator()<8, 2, 2>(has_many) || fit.template operator()<4, 2, 4>() ||
         fit.template operator()<8, 3, 2>(rows_each > 24) ||
         fit.template operator()<(Centres ? 4 : 8), 4, 2>(has_many) ||
         fit.template operator()<4, 4, 4>() ||
         fit.template operator()<4, 6, 2>(has_many && is_dense) ||
         fit.template operator()<2, 6, 2>() || fit.template operator()<2, 8, 2>() ||
         fit.template operator()<2, 12, 2>() || fit.template operator()<1, 16, 2>() ||
         fit.template operator()<1, 24, 2>();
}

/// `statistics` is a matrix or `nullptr`.
template <class T, class S, class Weight, class... Bias>
void launch_norm(Stream &stream, Tensor<T, 2> &to, S statistics, const Tensor<const T, 2> &from,
                 Computed<T> epsilon, const Weight &weight, const Bias &...bias) {
  using W = ElementIn<Weight>;
  using Real = Computed<T>;
  constexpr bool centres = sizeof...(Bias) > 0;
  constexpr int count = count_statistics(centres);
  const Index columns = from.extent(1);
  if constexpr (Output<S>)
    if (columns == 0)
      return stream.fill(statistics, Real());
  // The weights take registers too.
  constexpr int widest = widest_row<T>, widest_plain = centres ? widest / 8 * 3 : widest / 2;
  auto launch = [&]<int Rows, int Width, int Warps = warps_for_tile<T>(Rows, Width)> {
    stream.launch<
        norm_rows<Warps, OptionalOut<S, Real, Rows, count>, T, W, Rows, Width, ElementIn<Bias>...>>(
        kc::partition<Rows, Width>(to), partition_optional<Rows, count>(statistics), from, epsilon,
        weight, bias...);
  };
  using OfRow = OptionalOut<S, Real, 1, count>;
  auto launch_wide = [&]<int Width> {
    stream.launch<norm_wide_rows<OfRow, T, W, Width, ElementIn<Bias>...>>(
        kc::partition<1, Width>(to), partition_optional<1, count>(statistics), from, epsilon,
        weight, bias...);
  };
  const bool has_many = from.extent(0) > 2 * count_processors(stream);
  // An unaligned row takes a register for each element, which leaves none for a long row's weights.
  if (!is_aligned(from) && columns > widest / 16 * 3 && columns <= widest / 2) {
    if (columns > widest / 8 * 3)
      return has_many ? launch_wide.template operator()<widest / 2>()
                      : launch.template operator()<1, widest / 2, 32>();
    if (columns > widest / 4)
      return has_many ? launch_wide.template operator()<widest / 8 * 3>()
                      : launch.template operator()<1, widest / 8 * 3, 16>();
    if (has_many)
      return launch_wide.template operator()<widest / 4>();
  }
  // Fewer warps spend fewer registers on what each thread needs once, so more rows are under way.
  constexpr int lesser = centres ? widest / 16 * 3 : widest / 4,
                greater = centres ? widest / 4 : widest / 8 * 3;
  if (has_many && is_aligned(from) && columns > widest / 16 * (centres ? 2 : 3) &&
      columns <= greater)
    return columns <= lesser ? launch.template operator()<1, lesser, 4>()
                             : launch.template operator()<1, greater, 4>();
  if (with_short_norm_tile<centres>(stream, from, launch) ||
      with_row_tile<T, widest_plain, widest / 16>(columns, launch))
    return;
  if constexpr (widest_plain < widest / 2)
    if (columns <= widest / 2)
      return launch_wide.template operator()<widest / 2>();
  if (has_many && columns <= widest / 8 * 5)
    return launch_wide.template operator()<widest / 8 * 5>();
  if (columns <= widest)
    return launch_wide.template operator()<widest>();
  if (with_cluster_tile<T, widest, /*Finely=*/false>(stream, columns, [&]<int Width, int Blocks> {
        stream.launch<norm_in_cluster<Blocks, OfRow, T, W, Width, ElementIn<Bias>...>>(
            kc::partition<1, Width>(to), partition_optional<1, count>(statistics), from, epsilon,
            weight, bias...);
      }))
    return;
  stream.launch<norm_long_rows<OfRow, T, W, ElementIn<Bias>...>>(
      kc::partition<1, whole>(to), partition_optional<1, count>(statistics), from, epsilon, weight,
      bias...);
}

/// `statistics` is a tensor or `nullptr`.
template <class Out, class S, class X, class Weight, class... Bias>
void call_norm(const char *name, Stream &stream, Out &out, S &&statistics, const X &x,
               double epsilon, const Weight &weight, const Bias &...bias) {
  const Call call(name);
  const Index columns = extent(x, -1);
  call.expect("out", out, extents_of(x));
  call.expect("weight", weight, {{columns}});
  (call.expect("bias", bias, {{columns}}), ...);
  const auto from = call.fold<2>("x", x);
  auto to = call.fold<2>("out", out);
  const auto added = static_cast<Computed<ElementIn<X>>>(epsilon);
  if constexpr (Output<S>) {
    call.expect("statistics", statistics,
                extents_with_rows_of(x, count_statistics(sizeof...(Bias) > 0)));
    launch_norm(stream, to, call.fold<2>("statistics", statistics), from, added, weight, bias...);
  } else {
    launch_norm(stream, to, nullptr, from, added, weight, bias...);
  }
}

template <class Out, class X, class Weight, class... Bias>
concept NormOperands =
    Output<Out> && Input<X, rank_of<Out>> && Input<Weight, 1> && (Input<Bias, 1> && ...) &&
    Real<ElementIn<X>> && SameElements<Out, X> && SameElements<Weight, Bias...>;
template <class S, class X>
concept NormStatistics =
    Input<S, rank_of<X>> && std::is_same_v<ElementIn<S>, Computed<ElementIn<X>>>;

} // namespace detail

namespace kernels {

/// `out = x / sqrt(mean(x * x) + epsilon) * weight`
template <class Out, class X, class Weight>
  requires detail::NormOperands<Out, X, Weight>
void rms_norm(Stream &stream, Out &&out, const X &x, const Weight &weight, double epsilon = 1e-5) {
  detail::call_norm("rms_norm", stream, out, nullptr, x, epsilon, weight);
}

/// `statistics`, for the backward pass, has one number for each row.
template <class Out, detail::Output S, class X, class Weight>
  requires detail::NormOperands<Out, X, Weight> && detail::NormStatistics<S, X>
void rms_norm(Stream &stream, Out &&out, S &&statistics, const X &x, const Weight &weight,
              double epsilon = 1e-5) {
  detail::call_norm("rms_norm", stream, out, statistics, x, epsilon, weight);
}

/// `out = (x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias`
template <class Out, class X, class Weight, class Bias>
  requires detail::NormOperands<Out, X, Weight, Bias>
void layer_norm(Stream &stream, Out &&out, const X &x, const Weight &weight, const Bias &bias,
                double epsilon = 1e-5) {
  detail::call_norm("layer_norm", stream, out, nullptr, x, epsilon, weight, bias);
}

/// `statistics`, for the backward pass, has two numbers for each row.
template <class Out, detail::Output S, class X, class Weight, class Bias>
  requires detail::NormOperands<Out, X, Weight, Bias> && detail::NormStatistics<S, X>
void layer_norm(Stream &stream, Out &&out, S &&statistics, const X &x, const Weight &weight,
                const Bias &bias, double epsilon = 1e-5) {
  detail::call_norm("layer_norm", stream, out, statistics, x, epsilon, weight, bias);
}

} // namespace kernels
} // namespace kc
