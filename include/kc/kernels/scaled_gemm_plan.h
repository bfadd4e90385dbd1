// Which tile a product with block scales takes. Not for users.
#pragma once

#include <kc/kernels/gemm_plan.h>

namespace kc::detail {

/// The times are in nanoseconds, fitted on an H200.
struct ScaledTile {
  static constexpr int streamed = 0;

  int rows, columns;
  /// The blocks that share a piece's loop, or `streamed`.
  int sharers;
  /// For the launch, for each wave of pieces, and for 128 terms.
  double start, wave, step;
  /// For stream-K to hand the sums over, in steps.
  double handing_over = 0;
};

inline constexpr ScaledTile scaled_tiles[] = {
    {64, 64, 1, 6880, 20, 191},
    {64, 64, 2, 7220, 1200, 227},
    {64, 128, 1, 7210, 50, 270},
    {64, 128, 2, 4860, 3770, 314},
    {64, 128, ScaledTile::streamed, 9480, 70, 254, 10},
    {128, 128, 1, 5840, 910, 444},
    {128, 256, 1, 4940, 2560, 779},
    {128, 256, ScaledTile::streamed, 10220, 710, 836, 7},
};

struct ScaledProduct {
  Index rows, columns, steps, processors;
  double bytes_per_second;

  /// The steps of the busiest multiprocessor.
  double count_steps(const ScaledTile &tile, Index pieces) const {
    if (tile.sharers != ScaledTile::streamed)
      return double(ceil_div(pieces * tile.sharers, processors) * ceil_div(steps, tile.sharers));
    const Index waves = pieces / processors, rest = pieces % processors;
    // At most eight blocks share a piece.
    const double share = double(steps) * kc::max(double(rest) / double(processors), 1.0 / 8);
    return double(waves * steps) +
           (rest == 0 ? 0 : kc::min(share + tile.handing_over, double(steps)));
  }

  double estimate(const ScaledTile &tile) const {
    const Index pieces = ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns);
    const double computing =
        tile.wave * double(ceil_div(pieces * kc::max(tile.sharers, 1), processors)) +
        tile.step * count_steps(tile, pieces);
    const double moving =
        (128 * double(rows + columns) * double(steps) + 2 * double(rows) * double(columns)) /
        (0.9e-9 * bytes_per_second);
    return tile.start + time_side_by_side(computing, moving);
  }

  /// The position of the fastest in `scaled_tiles`.
  int choose(bool may_split) const {
    auto suits = [&](const ScaledTile &tile) { return may_split || tile.sharers == 1; };
    return find_fastest(*this, scaled_tiles, suits).first;
  }
};

} // namespace kc::detail
