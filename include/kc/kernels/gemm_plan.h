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
  /// Nanoseconds of a multiprocessor for 128 bytes of the shared axis, and for the rest of a piece;
  /// and of the launches. They are fitted to timings on an H200.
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
    {16, 64, 512, layouts::plain_a, 79, 631, 6038},
    everywhere({16, 128, 256, layouts::plain_a | layouts::tt, 138, 431, 6086}),
    {32, 128, 256, layouts::plain_a | layouts::tt, 160, 338, 6306},
    everywhere({64, 128, 256, layouts::plain_a | layouts::tn, 209, 675, 6026}),
    {64, 256, 128, layouts::plain_a | layouts::tt, 344, 1021, 5930},
    {96, 128, 128, layouts::plain_a, 271, 995, 5833},
    everywhere({128, 128, 128, layouts::all, 337, 757, 6085}),
    {160, 128, 128, layouts::plain_a | layouts::tn, 404, 1500, 5807},
    {208, 128, 128, layouts::plain_a, 526, 2259, 5748},
    {128, 192, 128, layouts::all, 481, 1077, 6179},
    everywhere({128, 256, 128, layouts::plain_a, 625, 1462, 5960}),
    {8, 64, 256, layouts::plain_a, 91, 312, 6700, Sharing::cluster, 4},
    {16, 64, 256, layouts::plain_a | layouts::tt, 143, 352, 6984, Sharing::cluster, 4},
    {64, 64, 256, layouts::plain_a, 212, 2960, 4272, Sharing::cluster, 2},
    {64, 256, 128, layouts::plain_a, 344, 1021, 7200, Sharing::stream},
    {128, 192, 128, layouts::plain_a | layouts::tn, 481, 1077, 7450, Sharing::stream},
    {128, 256, 128, layouts::all, 625, 1462, 7250, Sharing::stream},
    everywhere({64, 128, 128, layouts::all, 319, 0, 9191, Sharing::launches})};

/// For `float` and `double` on a GPU whose tensor cores add doubles as fast as its other units add
/// floats.
template <class T>
inline constexpr ProductTile double_core_tiles[] = {
    {16, 64, 256, layouts::plain_a, 800 / sizeof(T), 100, 8500, Sharing::stream, 1, true},
    {32, 64, 256, layouts::plain_a, 1300 / sizeof(T), 100, 10500, Sharing::stream, 1, true},
    {64, 64, 128, layouts::plain_a, 2600 / sizeof(T), 250, 10000, Sharing::stream, 1, true},
    {128, 128, 256, layouts::plain_a, 9000 / sizeof(T), 1400, 10000, Sharing::stream, 1, true},
    {16, 64, 256, layouts::plain_a, 1550 / sizeof(T), 0, 9000, Sharing::launches, 1, true}};

inline constexpr ProductTile scalar_tiles[] = {
    everywhere({64, 64, 128, layouts::plain_a, 930, 1000, 6000}),
    everywhere({128, 128, 128, layouts::plain_a, 3400, 3000, 6000}),
    everywhere({16, 64, 256, layouts::plain_a, 400, 1000, 9000, Sharing::launches}),
    everywhere({64, 64, 128, layouts::plain_a, 930, 1000, 9000, Sharing::launches})};

struct Product {
  Index batch, rows, columns, depth_bytes, processors;
  /// How many blocks a multiprocessor needs to be busy.
  Index blocks;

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

  /// The nanoseconds for which the busiest multiprocessor works.
  double estimate_computing(const ProductTile &tile) const {
    const Index pieces = count_pieces(tile), steps = ceil_div(depth_bytes, tile.step_bytes);
    auto time = [&](Index waves, Index own_steps) {
      return double(waves) *
             (double(own_steps) * double(tile.step * tile.step_bytes) / 128 + double(tile.finish));
    };
    const Index sharers = tile.sharing == Sharing::launches ? count_splits(tile) : tile.cluster;
    // Clusters of over two blocks leave some multiprocessors of each group unused.
    const Index usable = tile.cluster > 2 ? kc::max(processors * 10 / 11, Index{1}) : processors;
    const double whole = time(ceil_div(pieces * sharers, usable), ceil_div(steps, sharers));
    if (tile.sharing != Sharing::stream || pieces % processors == 0)
      return whole;
    constexpr Index most_sharers = 8, hand_over = 1500;
    const Index quota =
        kc::max(ceil_div(pieces % processors * steps, processors), ceil_div(steps, most_sharers));
    const Index handing_over = hand_over * (1 + steps / quota);
    return kc::min(whole, time(pieces / processors, steps) + time(1, quota) + double(handing_over));
  }

  /// In nanoseconds.
  double estimate(const ProductTile &tile) const {
    // What a multiprocessor moves in a nanosecond: of the tensors, and of the splits' sums.
    constexpr double bytes = 33, summed_bytes = 22;
    const double share = double(batch) / double(processors),
                 outputs = share * double(rows) * double(columns);
    const double computing = estimate_computing(tile);
    const double moving =
        (share * double(depth_bytes) * double(rows + columns) + 2 * outputs) / bytes;
    // The longer of the two hides most of the other.
    const double both = __builtin_sqrt(__builtin_hypot(computing * computing, moving * moving));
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
