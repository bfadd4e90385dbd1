// Which tile a matrix product takes. Not for users.
//
// The choice follows from the extents and the device alone. One by timing would change the order of
// the additions, and so the result's bits, from one run to the next.
#pragma once

#include <kc/kernels/tiling.h>

namespace kc::detail {

/// A bit for each way in which two operands can lie; `t` stands for a transposed one.
namespace layouts {
inline constexpr unsigned nn = 1, nt = 2, tn = 4, tt = 8, plain_a = nn | nt, all = 15;
} // namespace layouts

/// How several blocks share the terms of a piece.
enum class Sharing : std::uint8_t {
  /// Those of a cluster do, if it has several.
  cluster,
  /// By stream-K.
  stream,
  /// Each is a run of its own, and another kernel adds their sums.
  launches
};

struct ProductTile {
  int rows, columns, step_bytes;
  /// Each that it is compiled for costs a quarter of a second.
  unsigned layouts;
  /// Nanoseconds of a multiprocessor to multiply 128 bytes of the shared axis, and for the rest of
  /// a piece; and of the launches. They are fitted to timings on an H200.
  Index step = 0, finish = 0, start = 0;
  Sharing sharing = Sharing::cluster;
  int cluster = 1;
  /// Whether the sum is of `double`, whatever the operands.
  bool adds_doubles = false;
  bool hopper_only = true;
};

/// Other devices get only a few tiles, since each takes time to compile for each of them.
constexpr ProductTile everywhere(ProductTile tile) {
  tile.hopper_only = false;
  return tile;
}

inline constexpr ProductTile tensor_core_tiles[] = {
    {16, 64, 512, layouts::plain_a, 12, 670, 5720},
    everywhere({16, 128, 256, layouts::plain_a | layouts::tt, 15, 900, 5090}),
    {32, 64, 512, layouts::plain_a, 46, 430, 5660},
    {32, 128, 256, layouts::plain_a | layouts::tt, 10, 920, 5750},
    everywhere({64, 128, 256, layouts::all, 67, 870, 5800}),
    {64, 160, 128, layouts::tn, 216, 0, 8840},
    {64, 256, 128, layouts::plain_a | layouts::tt, 132, 870, 6140},
    {80, 256, 128, layouts::nn, 231, 1700, 5860},
    {96, 128, 128, layouts::plain_a, 146, 560, 6090},
    {128, 96, 128, layouts::plain_a | layouts::tn, 190, 600, 6090},
    everywhere({128, 128, 128, layouts::all, 227, 600, 6310}),
    {128, 160, 128, layouts::nt | layouts::tn | layouts::tt, 315, 940, 6390},
    {128, 192, 128, layouts::plain_a, 380, 900, 6120},
    everywhere({128, 256, 128, layouts::plain_a, 514, 1100, 6570}),
    {160, 128, 128, layouts::plain_a, 279, 1520, 5890},
    {208, 128, 128, layouts::plain_a, 413, 950, 7310},
    {256, 128, 128, layouts::tn, 531, 1180, 6440},
    {16, 64, 256, layouts::plain_a | layouts::tt, 25, 540, 6940, Sharing::cluster, 4},
    {16, 128, 256, layouts::tt, 74, 750, 6460, Sharing::cluster, 2},
    {64, 128, 256, layouts::plain_a | layouts::tt, 104, 130, 6860, Sharing::stream},
    {128, 128, 128, layouts::plain_a | layouts::tn, 222, 590, 7130, Sharing::stream},
    {128, 192, 128, layouts::nt | layouts::tn | layouts::tt, 374, 900, 7070, Sharing::stream},
    {128, 256, 128, layouts::all, 521, 1100, 7440, Sharing::stream},
    {192, 128, 128, layouts::tt, 357, 1740, 6710, Sharing::stream},
    everywhere({64, 128, 128, layouts::all, 267, 990, 8450, Sharing::launches})};

/// For `float` and `double` on a GPU whose tensor cores add doubles as fast as its other units add
/// floats.
template <class T>
inline constexpr ProductTile double_core_tiles[] = {
    {16, 64, 256, layouts::plain_a, 600 / sizeof(T), 100, 8500, Sharing::stream, 1, true},
    {32, 64, 256, layouts::plain_a, 1130 / sizeof(T), 100, 10500, Sharing::stream, 1, true},
    {64, 64, 128, layouts::plain_a, 2450 / sizeof(T), 250, 10000, Sharing::stream, 1, true},
    {128, 128, 256, layouts::plain_a, 8850 / sizeof(T), 1400, 10000, Sharing::stream, 1, true},
    {16, 64, 256, layouts::plain_a, 1450 / sizeof(T), 0, 9000, Sharing::launches, 1, true}};

inline constexpr ProductTile scalar_tiles[] = {
    everywhere({64, 64, 128, layouts::plain_a, 930, 1000, 6000}),
    everywhere({128, 128, 128, layouts::plain_a, 3400, 3000, 6000}),
    everywhere({16, 64, 256, layouts::plain_a, 400, 1000, 9000, Sharing::launches}),
    everywhere({64, 64, 128, layouts::plain_a, 930, 1000, 9000, Sharing::launches})};

/// What the choice knows of an operand as it lies in memory.
struct Operand {
  /// Whether the shared axis is its slower one.
  bool lies_across = false;
  /// Whether its rows straddle cache lines.
  bool straddles = false;

  /// The nanoseconds in which a multiprocessor fetches 128 bytes of the shared axis for `extent`
  /// rows or columns of a piece.
  double estimate_fetching(int extent) const {
    // The TMA unit takes nearly as long for a short row as for a whole line.
    constexpr int line = 64;
    const double lines = extent + (lies_across && extent < line ? 0.42 * (line - extent) : 0);
    return lines * (straddles ? 1.47 : 1.03);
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

  /// For `running` blocks at once that each go `steps` steps. `fetching` scales its cost.
  double estimate_wave(const ProductTile &tile, Index running, Index steps,
                       double fetching = 1) const {
    const double idle = 1 - double(running) / double(processors);
    const double multiplying = double(tile.step) * (throttles ? 1 - 0.33 * idle : 1);
    // The blocks share the L2 cache's bandwidth.
    fetching *=
        (a.estimate_fetching(tile.rows) + b.estimate_fetching(tile.columns)) * (1 - 0.18 * idle);
    return double(steps * tile.step_bytes) / 128 *
               __builtin_sqrt(multiplying * multiplying + fetching * fetching) +
           double(tile.finish);
  }

  /// For the last `pieces`, which do not fill a wave. It follows how `kc::split` deals them out.
  double estimate_streaming(const ProductTile &tile, Index pieces, Index steps) const {
    const double area = tile.rows * tile.columns * (tile.adds_doubles ? 2 : 1);
    const double hand_over = 1100 + area / 31;
    // With n blocks to a piece, one more saves 1 / (n (n + 1)) of its time, and costs a hand-over.
    const double cycles =
        double(depth_bytes) / 128 * kc::max(area / 32, (tile.rows + tile.columns) * 8. / 3);
    const Index most_sharers = __builtin_lround(__builtin_sqrt(cycles / (1000 + area / 12)));
    const Index quota =
        kc::max(ceil_div(pieces * steps, processors),
                ceil_div(steps, kc::min(kc::max(most_sharers, Index{1}), Index{8})));
    const Index sharers = kc::min(processors / pieces, ceil_div(steps, quota));
    if (sharers > 1 && 4 * ceil_div(steps, sharers) < 5 * quota)
      return estimate_wave(tile, pieces * sharers, ceil_div(steps, sharers)) +
             hand_over * double(sharers - 1);
    // No two blocks then fetch a tile at the same time, but for pairs that multicast.
    const Index along =
        tile.columns >= tile.rows ? ceil_div(rows, tile.rows) : ceil_div(columns, tile.columns);
    const Index hand_overs = steps / quota;
    return estimate_wave(tile, processors, quota, along % 2 == 0 ? 1.29 : 1.63) +
           hand_over * double(hand_overs);
  }

  /// For the busiest multiprocessor.
  double estimate_computing(const ProductTile &tile) const {
    const Index sharers = tile.sharing == Sharing::launches ? count_splits(tile) : tile.cluster;
    const Index steps = ceil_div(depth_bytes, tile.step_bytes * sharers);
    // Clusters of over two blocks leave some multiprocessors of each group unused.
    const Index usable = tile.cluster > 2 ? kc::max(processors * 10 / 11, Index{1}) : processors;
    const Index runs = count_pieces(tile) * sharers, waves = runs / usable, rest = runs % usable;
    double last = rest == 0 ? 0 : estimate_wave(tile, rest, steps);
    if (tile.sharing == Sharing::stream && rest != 0)
      last = kc::min(last, estimate_streaming(tile, rest, steps));
    return waves == 0 ? last : double(waves) * estimate_wave(tile, processors, steps) + last;
  }

  double estimate(const ProductTile &tile) const {
    // A product reaches this much of the peak bandwidth.
    const double bytes = 0.89e-9 * bytes_per_second;
    // What the device moves of the splits' sums.
    const double summed_bytes = 22 * double(processors);
    const double outputs = double(batch) * double(rows) * double(columns);
    const double computing = estimate_computing(tile);
    const double moving =
        (double(batch) * double(depth_bytes) * double(rows + columns) + 2 * outputs) / bytes;
    // The longer of the two hides most of the other.
    auto fourth_power = [](double x) { return x * x * x * x; };
    const double both =
        __builtin_sqrt(__builtin_sqrt(fourth_power(computing) + fourth_power(moving)));
    return double(tile.start) + both +
           (tile.sharing == Sharing::launches
                ? 4 * outputs * double(count_splits(tile)) / summed_bytes
                : 0);
  }

  /// The position of the fastest among the `tiles` that `suits`.
  template <int Count> int choose(const ProductTile (&tiles)[Count], auto suits) const {
    int best = -1;
    double least = 0;
    for (int i = 0; i < Count; ++i) {
      if (!suits(tiles[i]))
        continue;
      if (const double time = estimate(tiles[i]); best < 0 || time < least) {
        best = i;
        least = time;
      }
    }
    return best;
  }
};

} // namespace kc::detail
