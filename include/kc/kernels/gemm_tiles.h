// The tiles that a matrix product can take. Not for users.
#pragma once

#include <kc/kc.h>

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
  /// Each that it is compiled for costs a tenth of a second.
  unsigned layouts;
  /// Nanoseconds of a multiprocessor to multiply 128 bytes of the shared axis, and for the rest of
  /// a piece; and of the launches. They are fitted to timings on an H200.
  Index step = 0, finish = 0, start = 0;
  Sharing sharing = Sharing::cluster;
  int cluster = 1;
  /// Whether the sum is of `double`, whatever the operands.
  bool adds_doubles = false;
  /// Those of its layouts that other devices than Hopper get too.
  unsigned portable = 0;

  constexpr bool takes(bool transposed_a, bool transposed_b, bool on_hopper = true) const {
    return ((on_hopper ? layouts : portable) >> (2 * transposed_a + transposed_b) & 1) != 0;
  }
};

/// Other devices get only a few tiles, since each takes time to compile for each of them.
constexpr ProductTile everywhere(ProductTile tile, unsigned portable = layouts::plain_a) {
  tile.portable = portable;
  return tile;
}

inline constexpr ProductTile tensor_core_tiles[] = {
    {16, 64, 512, layouts::plain_a, 19, 370, 5810},
    everywhere({16, 128, 256, layouts::plain_a | layouts::tt, 37, 280, 5560}),
    {32, 64, 256, layouts::plain_a | layouts::tt, 24, 350, 5690},
    {32, 64, 512, layouts::nn, 92, 290, 5500},
    {32, 128, 256, layouts::nt | layouts::tt, 107, 360, 5720},
    {48, 64, 256, layouts::plain_a, 23, 490, 5570},
    {64, 64, 256, layouts::all, 32, 410, 5820},
    {64, 96, 128, layouts::nt | layouts::tt, 31, 580, 5630},
    everywhere({64, 128, 128, layouts::all, 53, 540, 5770}),
    {64, 160, 128, layouts::nt | layouts::tt, 131, 770, 5600},
    {64, 192, 128, layouts::plain_a | layouts::tn, 172, 730, 5800},
    {64, 256, 128, layouts::nn, 259, 840, 5770},
    {80, 128, 128, layouts::nn, 137, 930, 6040},
    {96, 256, 128, layouts::nt, 443, 1770, 5510},
    {112, 128, 128, layouts::plain_a, 243, 1150, 5520},
    {128, 96, 128, layouts::tt, 215, 590, 5500},
    everywhere({128, 128, 128, layouts::all, 293, 590, 5740}, layouts::all),
    {128, 128, 32, layouts::tn, 676, 370, 5810},
    {128, 128, 64, layouts::tn, 381, 480, 5900},
    {128, 160, 128, layouts::nt | layouts::tn | layouts::tt, 372, 920, 5980},
    {128, 192, 128, layouts::plain_a | layouts::tt, 451, 870, 6080},
    {128, 224, 128, layouts::nt | layouts::tt, 528, 1200, 5770},
    everywhere({128, 256, 128, layouts::plain_a, 598, 1100, 6180}),
    {128, 256, 64, layouts::tn, 525, 1190, 5900},
    {144, 256, 128, layouts::nt, 672, 2810, 5790},
    {160, 64, 128, layouts::nt, 136, 800, 5440},
    {160, 128, 128, layouts::plain_a, 354, 1460, 5920},
    {192, 128, 128, layouts::nt, 444, 1640, 5690},
    {32, 64, 256, layouts::plain_a, 37, 870, 6590, Sharing::cluster, 2},
    {16, 64, 256, layouts::tt, 19, 850, 6230, Sharing::cluster, 4},
    {32, 64, 256, layouts::plain_a, 42, 1460, 5700, Sharing::cluster, 4},
    everywhere({64, 128, 128, layouts::all, 83, 810, 8270, Sharing::launches}),
    {64, 256, 128, layouts::nt, 257, 880, 7010, Sharing::stream},
    {96, 128, 128, layouts::nn, 192, 730, 6450, Sharing::stream},
    {128, 192, 128, layouts::tn, 443, 880, 7100, Sharing::stream},
    {128, 256, 128, layouts::all, 605, 1010, 7690, Sharing::stream}};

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

/// The tile that reads and writes single elements.
inline constexpr int direct_rows = 32, direct_columns = 128, direct_step_bytes = 32;

} // namespace kc::detail
