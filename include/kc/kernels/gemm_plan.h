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

struct ProductTile {
  int rows, columns, step_bytes;
  /// Each that it is compiled for costs a quarter of a second.
  unsigned layouts;
  /// Nanoseconds of a multiprocessor for 128 bytes of the shared axis, and for the rest of a piece;
  /// and of the launches. They are fitted to timings on an H200.
  Index step = 0, finish = 0, start = 0;
  /// Whether several runs share the terms of each piece, and another kernel adds their sums.
  bool splits = false;
};

inline constexpr ProductTile tensor_core_tiles[] = {
    {16, 64, 512, layouts::plain_a | layouts::tt, 69, 1117, 5665},
    {16, 128, 256, layouts::plain_a, 118, 1119, 5571},
    {32, 128, 256, layouts::plain_a | layouts::tt, 154, 778, 5770},
    {48, 128, 256, layouts::plain_a, 210, 634, 6122},
    {64, 128, 128, layouts::tn, 224, 193, 7006},
    {64, 256, 128, layouts::plain_a | layouts::tt, 347, 1038, 5857},
    {128, 64, 256, layouts::plain_a, 226, 614, 6303},
    {128, 160, 128, layouts::tn, 418, 1138, 6178},
    {160, 128, 128, layouts::plain_a, 411, 1551, 5732},
    {128, 192, 128, layouts::all, 493, 1076, 6102},
    {128, 256, 128, layouts::all, 646, 1362, 5991},
    {64, 128, 128, layouts::plain_a | layouts::tt, 200, 533, 9817, true},
    {128, 128, 128, layouts::plain_a, 348, 883, 9675, true},
    {128, 192, 128, layouts::tn, 498, 1026, 9549, true}};

inline constexpr ProductTile scalar_tiles[] = {
    {64, 64, 128, layouts::plain_a, 930, 1000, 6000},
    {128, 128, 128, layouts::plain_a, 3400, 3000, 6000},
    {16, 64, 256, layouts::plain_a, 400, 1000, 9000, true},
    {64, 64, 128, layouts::plain_a, 930, 1000, 9000, true}};

struct Product {
  Index batch, rows, columns, depth_bytes, processors;
  /// How many blocks a multiprocessor needs to be busy.
  Index blocks;

  Index count_pieces(const ProductTile &tile) const {
    return batch * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns);
  }

  /// As many as fill the device, if each still has some steps to go.
  Index count_splits(const ProductTile &tile) const {
    const Index steps = ceil_div(depth_bytes, tile.step_bytes);
    const Index most =
        tile.splits
            ? kc::min(kc::min(blocks * processors / count_pieces(tile), steps / 2), Index{32})
            : 1;
    return ceil_div(steps, ceil_div(steps, kc::max(most, Index{1})));
  }

  /// In nanoseconds.
  double estimate(const ProductTile &tile) const {
    const Index splits = count_splits(tile),
                waves = ceil_div(count_pieces(tile) * splits, processors);
    const Index steps =
        ceil_div(ceil_div(depth_bytes, tile.step_bytes), splits) * tile.step_bytes / 128;
    // What a multiprocessor moves in a nanosecond: of the tensors, and of the splits' sums.
    constexpr double bytes = 33, summed_bytes = 22;
    const double share = double(batch) / double(processors),
                 outputs = share * double(rows) * double(columns);
    const double computing = double(waves) * double(steps * tile.step + tile.finish);
    const double moving =
        (share * double(depth_bytes) * double(rows + columns) + 2 * outputs) / bytes;
    // The longer of the two hides most of the other.
    const double both = __builtin_sqrt(__builtin_hypot(computing * computing, moving * moving));
    return double(tile.start) + both +
           (tile.splits ? 4 * outputs * double(splits) / summed_bytes : 0);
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
