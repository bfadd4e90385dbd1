// The rules by which the library's host functions choose tiles. Not for users.
#pragma once

#include <kc/kc.h>
#include <kc/kernels/operands.h>

#include <limits>

namespace kc::detail {

template <class T>
concept Real = TileElement<T> && is_real<T> && sizeof(T) >= 2;

/// The type in which elements of `T` are added up for a result of type `R`.
template <class R, class T> using Total = Computed<Promoted<R, T>>;

/// No element compares less.
template <class T>
inline constexpr T least =
    std::numeric_limits<T>::has_infinity ? static_cast<T>(-std::numeric_limits<T>::infinity())
                                         : std::numeric_limits<T>::lowest();

/// The width in which a row is walked when it does not fit in a tile.
inline constexpr int chunk_width = 4096;

/// The longest row of `T` that a block can hold, with registers to spare for work on it.
template <class T> inline constexpr int widest_row = sizeof(T) <= 4 ? 32768 : 8192;

/// The next width for tiles of whole rows. Each is one more kernel to compile, but padding takes as
/// many registers and instructions as elements do. So from 2,048 on there are two for each
/// doubling.
constexpr int next_row_width(int width) {
  return width < 2048 ? 2 * width : width % 3 == 0 ? width / 3 * 4 : width / 2 * 3;
}

/// Calls `launch.operator()<Rows, Width>()` with a tile that holds whole rows, if there is one.
template <class T, int Widest, int Width = 128, class Launch>
bool with_row_tile(Index columns, Launch launch) {
  if (columns <= Width) {
    constexpr int least_size = 4096 / sizeof(T);
    launch.template operator()<(Width < least_size ? least_size / Width : 1), Width>();
    return true;
  }
  if constexpr (Width < Widest)
    return with_row_tile<T, Widest, next_row_width(Width)>(columns, launch);
  else
    return false;
}

/// For a list of tiles to try in turn. `fit.operator()<Rows, Units, Rest...>(suits)` tells whether
/// that tile suits and holds a row, and if so calls `launch.operator()<Rows, Units * Unit,
/// Rest...>()`.
template <int Unit, class Launch> auto make_fitter(Index columns, Launch launch) {
  return [=]<int Rows, int Units, int... Rest>(bool suits = true) {
    if (!suits || columns > Index{Units} * Unit)
      return false;
    launch.template operator()<Rows, Units * Unit, Rest...>();
    return true;
  };
}

/// The warps for a tile of whole rows. Each thread pays for every reduction and every address, so
/// fewer are faster, as long as two blocks fit on a multiprocessor. That takes 16 beyond
/// `most_bytes`.
template <class T> constexpr int warps_for_rows(int size, int most_bytes = 32768) {
  const int bytes = size * int{sizeof(T)};
  return bytes <= 8192 ? 4 : bytes <= most_bytes ? 8 : 16;
}

/// The same, but a single short row is fastest with a warp for each KiB.
template <class T> constexpr int warps_for_tile(int rows, int width, int most_bytes = 32768) {
  if (rows == 1 && width * sizeof(T) <= 2048)
    return width * sizeof(T) <= 1024 ? 1 : 2;
  return warps_for_rows<T>(rows * width, most_bytes);
}

/// As `with_row_tile`, for a kernel that walks along rows of any length.
template <class Launch> void with_walking_tile(Index columns, Launch launch) {
  if (columns <= 256)
    launch.template operator()<32, 64>();
  else if (columns <= chunk_width)
    launch.template operator()<4, 512>();
  else
    launch.template operator()<1, chunk_width>();
}

/// How many threads the CPU device has depends on the process, so it counts as a small GPU.
inline Index count_processors(const Stream &stream) {
  return stream.device().is_gpu() ? stream.device().properties().processors : 4;
}

/// In bytes per second. The CPU device states none, and counts as a small GPU here too.
inline double find_bandwidth(const Stream &stream) {
  const double stated = stream.device().properties().bytes_per_second;
  return stated > 0 ? stated : 3e10 * double(count_processors(stream));
}

/// Whether a launch for so many elements, in runs of `each`, leaves the device nearly idle. It then
/// lasts as long as one thread's instructions do, so more threads with less work are faster.
inline bool is_brief(const Stream &stream, Index elements, Index each) {
  constexpr Index most_runs = 8;
  return elements <= most_runs * each * count_processors(stream);
}

/// As `with_row_tile`, but with tiles of up to 2 KiB for a brief launch over the matrix `x`, or for
/// rows of that size.
template <int Widest, int Width = 128, class X, class Launch>
bool with_row_tile_for(const Stream &stream, const X &x, Launch launch) {
  constexpr int size = 2048 / sizeof(ElementIn<X>);
  // A warp for each row has least to do, while there are few enough to start at once.
  if constexpr (Width <= size / 4)
    if (x.extent(1) <= size / 4 && x.extent(0) <= 4 * count_processors(stream)) {
      launch.template operator()<1, size / 4>();
      return true;
    }
  if constexpr (Width <= size) {
    if (x.extent(1) > Width)
      return with_row_tile_for<Widest, 2 * Width>(stream, x, launch);
    if (Width == size || is_brief(stream, x.extent(0) * Width, size)) {
      // Two rows would be spread over the warps, which then need a barrier.
      launch.template operator()<(2 * Width == size ? 1 : size / Width), Width>();
      return true;
    }
  }
  return with_row_tile<ElementIn<X>, Widest>(x.extent(1), launch);
}

/// Whether the device has clusters and TMA, and so heeds `kc::split`. The CPU device does.
inline bool shares_loops(const Stream &stream) {
  return !stream.device().is_gpu() || stream.device().properties().arch >= 90;
}

inline bool is_hopper(const Stream &stream) { return stream.device().properties().arch == 90; }

/// Calls `launch`, and tells whether the program has its kernels for the device. It has not if it
/// was compiled only for other GPUs.
template <class Launch> bool if_compiled(Launch launch) {
  try {
    launch();
    return true;
  } catch (const Error &error) {
    // Any other such error will come again.
    if (error.code() != Errc::device)
      throw;
    return false;
  }
}

/// Calls `launch.operator()<Width, Blocks>()` with a tile that holds a row of over `Least` elements
/// in a cluster, if there is one and the device can run it. Padding takes a cluster as long as
/// elements do, so `Finely` has two widths for each doubling.
template <class T, int Least, bool Finely = true, class Launch>
bool with_cluster_tile(const Stream &stream, Index columns, Launch launch) {
  // Small shares let the blocks on a multiprocessor hide each other's waits.
  constexpr int width = Finely ? next_row_width(Least) : 2 * Least, share = widest_row<T> / 4;
  if (columns <= width)
    return shares_loops(stream) && if_compiled([&] {
             launch.template
             operator()<width, kc::min<int>(width / share, abi::max_cluster_blocks)>();
           });
  if constexpr (width < 2 * share * abi::max_cluster_blocks)
    return with_cluster_tile<T, width, Finely>(stream, columns, launch);
  else
    return false;
}

/// Whether the tensor cores add doubles faster than the other units add floats, as on an H100.
inline bool has_fast_doubles(const Stream &stream) {
  return is_hopper(stream) && stream.device().properties().floats_per_double <= 2;
}

/// Into how many pieces to cut each row, so that a few long rows still occupy the device.
inline Index count_pieces(Index rows, Index columns, Index most) {
  constexpr Index enough_runs = 16384, least_piece = Index{4} * chunk_width;
  const Index wanted = rows > 0 ? enough_runs / rows : 1, possible = columns / least_piece;
  const Index pieces = wanted < possible ? wanted : possible;
  return pieces < 1 ? 1 : pieces < most ? pieces : most;
}

/// The tile indices along a row that fall to this run, when the runs of axis 1 share it.
struct Piece {
  Index begin, end;

  KC_INLINE Piece(Index columns, int width) {
    const Index tiles = ceil_div(columns, width), each = ceil_div(tiles, tile_count(1));
    begin = tile_idx(1) * each;
    end = begin + each < tiles ? begin + each : tiles;
  }
};

// These two take a `float` through one instruction, which treats a subnormal number as zero.

/// For powers that go into a sum of at least 1.
template <class T> KC_INLINE T quick_exp(T x) {
  if constexpr (std::is_same_v<T, float>)
    return fast::exp(x);
  else
    return __builtin_exp(x);
}

/// For a count, or a sum of such powers.
template <class T> KC_INLINE T quick_reciprocal(T x) {
  if constexpr (std::is_same_v<T, float>)
    return fast::reciprocal(x);
  else
    return 1 / x;
}

/// Stands for an output that the caller does not want.
struct NoOutput {
  KC_INLINE void store(const auto &) const {}
};
/// For a tensor or `nullptr`.
template <int... Extents, class L> auto partition_optional(L &tensor) {
  if constexpr (Output<L>)
    return kc::partition<Extents...>(tensor);
  else
    return NoOutput();
}
/// The parameter that takes it.
template <class L, class T, int... Extents>
using OptionalOut = std::conditional_t<Output<L>, TileOut<T, Extents...>, NoOutput>;

/// Tiles of slices with the same extents share their guards.
template <class First, class... Rest> void require_alike(const First &first, const Rest &...rest) {
  unrolled<First::rank>(
      [&](int axis) { (kc::require(rest.extent(axis) == first.extent(axis)), ...); });
}

/// Gives `index`, and fails if `x` ends before it along `Axis`. A tile's load would give padding.
template <int Axis, class T>
KC_INLINE Index check_unless_negative(const Slice<T, 2> &x, Index index) {
  if (index >= 0)
    static_cast<void>(Axis == 0 ? x(index, 0) : x(0, index));
  return index;
}

/// A row of truths: which columns of tile `index` lie before `columns`.
template <int Width> KC_INLINE Tile<bool, 1, Width> columns_inside(Index columns, Index index = 0) {
  const Index left = columns - index * Width;
  return kc::iota<1, 1, Width>() < static_cast<int>(left < Width ? left : Width);
}

} // namespace kc::detail
