// Kernels for a single token, whose time is that of reading the weights. Each loads those first, so
// that they arrive while the launch before it still runs.
#pragma once

#include <kc/kc.h>

namespace one_token {

using kc::bf16, kc::Index, kc::ScatterSlice, kc::Slice, kc::Tile, kc::TileOut;

/// How many rows of up to `Width` weights a run holds. With 32 KiB, several runs share a
/// multiprocessor, and some load while the others add.
template <int Width> constexpr int rows = Width < 16384 ? 16384 / Width : 1;
/// The same for pairs of rows.
template <int Width> constexpr int pairs = (rows<Width> + 1) / 2;

constexpr int widest = 32768;

/// Whether the kernels below can multiply `x`.
inline bool suits(const kc::Tensor<bf16, 2> &x) {
  return x.extent(0) == 1 && x.extent(1) % 8 == 0 && x.extent(1) <= widest;
}

template <int Width = 1024> void with_width(Index length, auto launch) {
  if constexpr (Width < widest)
    if (length > Width)
      return with_width<2 * Width>(length, launch);
  launch.template operator()<Width>();
}

template <int Rows, int Width>
Tile<float, 1, Rows> multiply(const Tile<bf16, Rows, Width> &weights,
                              const Tile<float, 1, Width> &x) {
  return kc::reshape<1, Rows>(kc::reduce_sum<1>(kc::cast<float>(weights) * x));
}

/// With whole vectors, no load needs a path for a row's last elements.
template <int Width> void require_width(Index inputs, const Slice<bf16, 2> &x) {
  kc::require(inputs <= Width && inputs % 8 == 0 && x.extent(1) == inputs);
}

/// `x` after RMSNorm.
struct Normalised {
  template <int Width> void require_width(Index inputs) const {
    one_token::require_width<Width>(inputs, x);
    kc::require(norm.size() == inputs);
  }

  /// The norm's factor comes last, so that the products need not wait for it.
  template <int Rows, int Width> auto times(const Tile<bf16, Rows, Width> &weights) const {
    const auto gains = kc::cast<float>(kc::load<Width>(norm, 0));
    const auto values = kc::cast<float>(kc::load<1, Width>(x, 0, 0));
    const auto mean = kc::reduce_sum<1>(values * values) * kc::fast::reciprocal(float(x.extent(1)));
    return multiply(weights, values * gains) * kc::rsqrt(mean + epsilon);
  }

  Slice<bf16, 2> x;
  Slice<bf16> norm;
  float epsilon;
};

/// `weights` is [heads, half, pair, inputs], with the heads of queries, keys and values in turn.
/// The grid counts heads, and tiles of pairs.
template <int Width, int Pairs = pairs<Width>>
[[kc::tile_kernel, kc::warps(8)]] void
project_heads(ScatterSlice<bf16, 4> queries, ScatterSlice<bf16, 4> keys,
              ScatterSlice<bf16, 4> values, Slice<bf16, 4> weights, Normalised x,
              Slice<float, 2> cosines, Slice<float, 2> sines, Slice<int> position) {
  x.require_width<Width>(weights.extent(3));
  const Index head = kc::tile_idx(0), tile = kc::tile_idx(1);
  const auto own = kc::load<1, 2, Pairs, Width>(weights, head, 0, tile, 0);
  const Index place = kc::load<1>(position, 0).item(), key = head - queries.extent(2),
              value = key - keys.extent(2);
  const auto cos = kc::load<1, Pairs>(cosines, place, tile),
             sin = kc::load<1, Pairs>(sines, place, tile);
  const auto both = x.times(kc::reshape<2 * Pairs, Width>(own));
  const auto low = kc::extract<1, Pairs>(both, 0, 0), high = kc::extract<1, Pairs>(both, 0, 1);
  const auto rotated = kc::concat<0>(low * cos - high * sin, high * cos + low * sin);
  const auto lows = kc::iota<1, 1, Pairs>() + int(tile) * Pairs;
  const int half = int(weights.extent(2));
  const auto columns = kc::select(lows < half, lows + kc::iota<0, 2, 1>() * half, -1);
  // A scatter drops what falls outside, so only one of these writes.
  kc::scatter(queries, kc::cast<bf16>(rotated), 0, 0, head, columns);
  kc::scatter(keys, kc::cast<bf16>(rotated), 0, place, key, columns);
  kc::scatter(values, kc::cast<bf16>(kc::reshape<2, Pairs>(both)), 0, place, value, columns);
}

/// `weights` is [gate or up, outputs, inputs].
template <int Width, int Rows = pairs<Width>>
[[kc::tile_kernel, kc::warps(8)]] void project_gated(TileOut<bf16, 1, Rows> y,
                                                     Slice<bf16, 3> weights, Normalised x) {
  x.require_width<Width>(weights.extent(2));
  const auto both =
      x.times(kc::reshape<2 * Rows, Width>(kc::load<2, Rows, Width>(weights, 0, y.index(1), 0)));
  const auto gate = kc::extract<1, Rows>(both, 0, 0), up = kc::extract<1, Rows>(both, 0, 1);
  y.store(kc::cast<bf16>(
      gate * up *
      kc::map([](float x) { return kc::fast::reciprocal(1 + kc::fast::exp(-x)); }, gate)));
}

template <int Width, int Rows = rows<Width>>
[[kc::tile_kernel, kc::warps(8)]] void add_projection(TileOut<bf16, 1, Rows> sum,
                                                      Slice<bf16, 2> weights, Slice<bf16, 2> x) {
  require_width<Width>(weights.extent(1), x);
  const auto own = kc::load<Rows, Width>(weights, sum.index(1), 0);
  const auto values = kc::cast<float>(kc::load<1, Width>(x, 0, 0));
  const auto before = kc::cast<float>(sum.load());
  sum.store(kc::cast<bf16>(before + multiply(own, values)));
}

} // namespace one_token
