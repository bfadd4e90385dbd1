// Which tile a matrix product takes. Not for users.
//
// The choice follows from the extents and the device alone. One by timing would change the order of
// the additions, and so the result's bits, from one run to the next.
#pragma once

#include <kc/kernels/aligned.h>
#include <kc/kernels/gemm_tiles.h>
#include <kc/persistence.h>

namespace kc::detail {

/// The time of two things that run side by side. The longer hides most of the other.
inline double time_side_by_side(double computing, double moving) {
  return __builtin_cbrt(computing * computing * computing + moving * moving * moving);
}

/// The position of the fastest among the `tiles` that `suits`, and its time by `product.estimate`.
template <class Candidate, int Count>
std::pair<int, double> find_fastest(const auto &product, const Candidate (&tiles)[Count],
                                    auto suits) {
  std::pair<int, double> best(-1, 0);
  for (int i = 0; i < Count; ++i)
    if (suits(tiles[i]))
      if (const double time = product.estimate(tiles[i]); best.first < 0 || time < best.second)
        best = {i, time};
  return best;
}

/// What the choice knows of an operand as it lies in memory.
struct Operand {
  /// Whether the shared axis is its slower one.
  bool lies_across = false;
  /// The bytes from one of its rows to the next.
  Index pitch = line_bytes;

  /// What fetching 128 bytes of the shared axis costs for `extent` rows or columns of a piece, in
  /// cache lines.
  double count_lines(int extent) const {
    const bool straddles = pitch % line_bytes != 0;
    if (!lies_across)
      return extent * (straddles ? 1.4 : 1);
    // A box is a line wide, or else a single narrower one.
    constexpr int box = 64, sector_bytes = 32;
    const double lines =
        extent < box ? extent + 0.14 * (box - extent) : ceil_div(extent, box) * box;
    return lines * (pitch % sector_bytes != 0 ? 2.44 : straddles ? 1.51 : 1);
  }
};

struct Product {
  Index batch, rows, columns, depth_bytes, processors;
  Operand a, b;
  double bytes_per_second;
  /// How many blocks a multiprocessor needs to be busy.
  Index blocks;
  /// Whether the work takes so much power that a busy device lowers its clock.
  bool throttles;

  Index count_pieces(const ProductTile &tile) const {
    return batch * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns);
  }

  /// For `Sharing::launches`: as many as fill the device, if each still has some steps to go.
  Index count_splits(const ProductTile &tile) const {
    const Index steps = ceil_div(depth_bytes, tile.step_bytes);
    const Index most =
        kc::min(kc::min(blocks * processors / count_pieces(tile), steps / 2), Index{32});
    return ceil_div(steps, ceil_div(steps, kc::max(most, Index{1})));
  }

  // All estimates are in nanoseconds.

  /// The lines for a block's step of 128 bytes that its neighbours in a GPC do not fetch for it.
  double count_own_lines(const ProductTile &tile) const {
    const double of_a = a.count_lines(tile.rows), of_b = b.count_lines(tile.columns);
    if (tile.cluster > 1)
      return 0.7 * (of_a + of_b);
    // As `tile-persist` orders the pieces.
    constexpr double patch = 16;
    const Index down = ceil_div(rows, tile.rows), across = ceil_div(columns, tile.columns);
    const double high =
        kc::min(kc::max(__builtin_sqrt(patch * tile.columns / tile.rows), patch / double(across)),
                double(down));
    const double wide = kc::min(patch / high, double(across));
    const Index along = tile.columns >= tile.rows ? down : across;
    const bool is_scattered = along > 2 && pairs_blocks(along, count_pieces(tile) / processors,
                                                        tile.sharing == Sharing::stream);
    return (of_a / wide + of_b / high) * (is_scattered ? 1.17 : 1);
  }

  /// For `running` blocks at once that each go `steps` steps, with `own_lines` as above.
  double estimate_wave(const ProductTile &tile, Index running, Index steps,
                       double own_lines) const {
    const double busy = double(running) / double(processors);
    const double multiplying = double(tile.step) * (throttles ? 0.76 + 0.24 * busy : 1);
    const double taking_in = 0.824 * (a.count_lines(tile.rows) + b.count_lines(tile.columns));
    const double from_cache = 2.83 * own_lines * busy;
    // The longest of the three hides most of the others.
    auto fourth_power = [](double x) { return x * x * x * x; };
    const double step = __builtin_sqrt(__builtin_sqrt(
        fourth_power(multiplying) + fourth_power(taking_in) + fourth_power(from_cache)));
    return double(steps * tile.step_bytes) / 128 * step + double(tile.finish);
  }

  /// For the last `pieces`, which do not fill a wave, under stream-K.
  double estimate_streaming(const ProductTile &tile, Index pieces, Index steps,
                            double own_lines) const {
    const Index area = Index{tile.rows} * tile.columns,
                sum_bytes = area * (tile.adds_doubles ? 8 : 4);
    const Index cycles = (tile.adds_doubles ? 2 * tile.step : area / 32) * tile.step_bytes / 128;
    const auto [team, length, quota] =
        stream_k::deal({cycles, Index{tile.rows + tile.columns} * tile.step_bytes, sum_bytes},
                       pieces, steps, processors);
    if (quota == steps)
      return estimate_wave(tile, pieces, steps, own_lines);
    const bool is_even = team != pieces;
    const Index share = is_even ? quota : ceil_div(steps, length / quota);
    const Index senders = (steps - 1) / share;
    return estimate_wave(tile, kc::min(ceil_div(pieces * steps, share), processors), share,
                         1.12 * own_lines) +
           (730 + double(sum_bytes) / 121) * (double(senders) + 0.74) +
           (is_even ? 0.8 * double(tile.finish) : 0);
  }

  /// For the busiest multiprocessor.
  double estimate_computing(const ProductTile &tile) const {
    const Index sharers = tile.sharing == Sharing::launches ? count_splits(tile) : tile.cluster;
    const Index steps = ceil_div(depth_bytes, tile.step_bytes * sharers);
    // Clusters of over two blocks leave some multiprocessors of each group unused.
    const Index usable = tile.cluster > 2 ? kc::max(processors * 10 / 11, Index{1}) : processors;
    const Index runs = count_pieces(tile) * sharers, waves = runs / usable, rest = runs % usable;
    const double own_lines = count_own_lines(tile);
    double time =
        waves == 0 ? 0 : double(waves) * estimate_wave(tile, processors, steps, own_lines);
    if (rest != 0)
      time += tile.sharing == Sharing::stream ? estimate_streaming(tile, rest, steps, own_lines)
                                              : estimate_wave(tile, rest, steps, own_lines);
    // All blocks queue for the few lines of a narrow operand.
    if (a.lies_across && a.pitch < line_bytes)
      time += 0.0035 * double(count_pieces(tile)) / double(batch) * double(depth_bytes);
    return time;
  }

  double estimate(const ProductTile &tile) const {
    // What the device moves of the splits' sums.
    const double summed_bytes = 21 * double(processors);
    const double outputs = double(batch) * double(rows) * double(columns);
    const double computing = estimate_computing(tile);
    const double moving =
        (double(batch) * double(depth_bytes) * double(rows + columns) + 2.2 * outputs) /
        (1.1e-9 * bytes_per_second);
    return double(tile.start) + time_side_by_side(computing, moving) +
           (tile.sharing == Sharing::launches
                ? 4 * outputs * double(count_splits(tile)) / summed_bytes
                : 0);
  }

  /// The position of the fastest among the `tiles` that `suits`.
  int choose(const auto &tiles, auto suits) const {
    return find_fastest(*this, tiles, suits).first;
  }

  /// Whether it is faster to copy a transposed `a` first, and use the tiles for a plain one.
  bool gains_from_transposing(bool on_hopper) const {
    auto find_time = [&](const Product &product) {
      auto suits = [&](const ProductTile &tile) {
        return tile.takes(product.a.lies_across, !b.lies_across, on_hopper);
      };
      return find_fastest(product, tensor_core_tiles, suits).second;
    };
    Product plain = *this;
    plain.a = {};
    const double copying =
        1150 + double(batch) * double(rows) * double(depth_bytes) / (0.35e-9 * bytes_per_second);
    return find_time(plain) + copying < find_time(*this);
  }
};

/// `a` and `b` are as they lie in memory. Unaligned ones count as their aligned copies. The
/// last two members are those for the tensor cores.
template <class R, class T>
Product describe_product(const Stream &stream, const Tensor<R, 3> &c, const Tensor<const T, 3> &a,
                         bool transposed_a, const Tensor<const T, 3> &b, bool transposed_b) {
  auto pitch_of = [](const auto &x) {
    return is_aligned(x) ? x.stride(1) * Index{sizeof(T)} : line_bytes;
  };
  return {.batch = c.extent(0),
          .rows = c.extent(1),
          .columns = c.extent(2),
          .depth_bytes = a.extent(transposed_a ? 1 : 2) * Index{sizeof(T)},
          .processors = count_processors(stream),
          .a = {transposed_a, pitch_of(a)},
          .b = {!transposed_b, pitch_of(b)},
          .bytes_per_second = find_bandwidth(stream),
          .blocks = 1,
          .throttles = true};
}

/// Whether `direct_product` is faster than the copies that unaligned tensors need, and the product
/// of those. `b` is as it lies in memory.
template <class R, class T>
bool is_faster_without_copies(const Stream &stream, const Tensor<R, 3> &c,
                              const Tensor<const T, 3> &a, const Tensor<const T, 3> &b) {
  // In nanoseconds of a device with 132 multiprocessors.
  const double outputs = double(c.extent(0)) * double(ceil_div(c.extent(1), direct_rows)) *
                         double(ceil_div(c.extent(2), direct_columns)) * direct_rows *
                         direct_columns * 132 / double(count_processors(stream));
  const auto steps = double(ceil_div(a.extent(2) * Index{sizeof(T)}, direct_step_bytes));
  const bool copies_output = !has_whole_vectors(c);
  const int copies = int{copies_output} + int{!is_aligned(a) && !is_aligned(a.permute(0, 2, 1))} +
                     int{!is_aligned(b)};
  return copies > 0 && kc::max(750 * steps, outputs * (0.75e-3 + 0.45e-3 * steps)) <
                           1700 * copies + outputs * (copies_output ? 1.75e-3 : 0.5e-3);
}

} // namespace kc::detail
