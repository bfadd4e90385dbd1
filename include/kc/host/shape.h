// The ways to say how many threads a launch has.
#pragma once

#include <kc/device/markers.h>

#include <type_traits>

namespace kc {

/// A number of blocks. Their shape is the kernel's `kc::block`, or a default.
struct Grid {
  Index x = 1, y = 1, z = 1;
};

/// A number of blocks, and the threads of each.
struct Config {
  Grid grid, block;
  /// The size of the kernel's `DynamicShared` array.
  Index shared_bytes = 0;
};

/// A number of elements; see `cover`.
struct Cover {
  Grid elements;
};

/// Enough blocks for a thread per element.
constexpr Cover cover(Index nx, Index ny = 1, Index nz = 1) { return {{nx, ny, nz}}; }

namespace detail {

template <class S, class Plain = std::remove_cvref_t<S>>
concept Shape =
    std::is_same_v<Plain, Grid> || std::is_same_v<Plain, Config> || std::is_same_v<Plain, Cover>;

/// Any of the above, or none: a tile kernel's partitions fix its grid.
struct AnyShape {
  enum class Kind : std::uint8_t { none, grid, config, cover };

  AnyShape() = default;
  explicit AnyShape(const Grid &grid) : kind(Kind::grid), counts(grid) {}
  explicit AnyShape(const Cover &cover) : kind(Kind::cover), counts(cover.elements) {}
  explicit AnyShape(const Config &config)
      : kind(Kind::config), counts(config.grid), block(config.block),
        shared_bytes(config.shared_bytes) {}

  Kind kind = Kind::none;
  Grid counts, block;
  Index shared_bytes = 0;
};

} // namespace detail
} // namespace kc
