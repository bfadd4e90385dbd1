// One launch of a random kernel: its grid, its scalars, and its tensors' extents and contents.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace campaign {

struct Scalars {
  std::int32_t n, m;
  std::uint32_t u;
  std::int64_t p;
  std::uint64_t q;
  std::int8_t c;
  std::uint16_t h;
  float x;
  double y;
};

enum Tensor : std::uint8_t { in, wide, plane, out, table, counters, sink, tensor_count };

/// A one-dimensional array has one row.
struct Extents {
  std::int64_t rows, columns;
};

/// A tensor is the top left corner of a buffer of this size.
inline constexpr Extents capacities[tensor_count] = {{1, 8192},  {1, 8192}, {128, 128}, {1, 8192},
                                                     {128, 128}, {1, 1024}, {1, 1024}};
inline constexpr int pattern_count = 4;

struct Trial : Scalars {
  std::int64_t blocks;
  /// What the inputs hold: see `input_value`.
  int pattern;
  /// What each counter starts from. The other outputs start from zero.
  std::uint32_t first_ticket;
  Extents extents[tensor_count];

  template <class Visit> void each_field(Visit visit) {
    visit("blocks", blocks);
    visit("pattern", pattern);
    visit("first_ticket", first_ticket);
    visit("n", n);
    visit("m", m);
    visit("u", u);
    visit("p", p);
    visit("q", q);
    visit("c", c);
    visit("h", h);
    visit("x", x);
    visit("y", y);
    visit("in", extents[in].columns);
    visit("wide", extents[wide].columns);
    visit("plane.rows", extents[plane].rows);
    visit("plane.columns", extents[plane].columns);
    visit("out", extents[out].columns);
    visit("table.rows", extents[table].rows);
    visit("table.columns", extents[table].columns);
    visit("counters", extents[counters].columns);
    visit("sink", extents[sink].columns);
  }
};

/// Reads `name=value` for each field in turn. A long double holds any of their values exactly.
inline Trial parse_trial(const char *text) {
  Trial trial = {};
  for (Extents &extents : trial.extents)
    extents.rows = 1;
  trial.each_field([&]<class T>(const char *, T &field) {
    text = std::strchr(text, '=') + 1;
    field = static_cast<T>(std::strtold(text, nullptr));
  });
  return trial;
}

/// The finaliser of SplitMix64.
inline std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// The value at an offset in an input's buffer: tiny, small, rising, or next to a power of two.
inline std::uint64_t input_value(int pattern, std::int64_t offset) {
  const std::uint64_t bits = scramble(offset + 1);
  if (pattern < 2)
    return bits % (pattern == 0 ? 4 : 61);
  if (pattern == 2)
    return offset;
  constexpr int exponents[] = {0, 1, 7, 8, 16, 31, 32, 63};
  const std::uint64_t near = (std::uint64_t{1} << exponents[bits % 8]) + bits / 8 % 3 - 1;
  return bits / 32 % 4 == 0 ? -near : near;
}

/// A trial's checksum is the sum of this over the outputs' elements.
inline std::uint64_t checksum_term(Tensor tensor, std::int64_t offset, std::uint64_t change) {
  return change == 0 ? 0 : scramble(scramble(offset * tensor_count + tensor) + change);
}

} // namespace campaign
