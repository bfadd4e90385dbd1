// Runs a kernel of expert_kernels.py on several inputs.
#pragma once

#include "mutants.h"

#include <algorithm>
#include <bit>
#include <vector>

using i32 = std::int32_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;
using enum kc::Order;

struct Memory {
  kc::Slice<int> in;
  kc::DisjointSlice<int> out, sink;
  kc::AtomicSlice<unsigned> counters;
  kc::ZeroedSlice<unsigned> zeroed;
  kc::OnceSlice<int> once;
  kc::OffsetSlice<int> offsets;
  kc::DistinctSlice<int> places;
};

/// The worst that any input shows.
inline Finding try_out(void (*kernel)(Memory, int)) {
  using Launch = Forward<void (*)(Memory, int)>;
  Launch::current = kernel;
  constexpr int size = 2048;
  Finding worst = Finding::clean;
  for (const int pattern : {0, 1, 2}) {
    std::vector<int> values(size), offsets(size), places(size);
    for (int i = 0; i < size; ++i) {
      values[i] =
          pattern == 0 ? 1 : static_cast<int>(i * 2654435761U >> 13) % (pattern == 1 ? 4 : 40);
      offsets[i] = i == 0 ? 0 : offsets[i - 1] + values[i] % 3;
      places[i] = i * (2 * pattern + 1) % size;
    }
    worst = std::max(worst, observe([&](kc::Stream &stream) {
                       auto in = stream.upload(values), out = stream.zeros<int>(16 * size),
                            sink = stream.zeros<int>(size);
                       auto counters = stream.zeros<unsigned>(size);
                       const auto rising = stream.checked_offsets(stream.upload(offsets));
                       const auto distinct = stream.checked_distinct(stream.upload(places));
                       stream.launch<Launch::call>(kc::Grid{pattern == 0 ? 2 : 4},
                                                   Memory{in, out, sink, counters, kc::fresh(size),
                                                          kc::fresh(size), rising, distinct},
                                                   2 + 2 * pattern);
                     }));
  }
  return worst;
}
