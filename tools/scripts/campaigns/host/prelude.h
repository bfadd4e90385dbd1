// What a random kernel can name. It follows either <kc/kc.h> or the oracle's reference.h.
#pragma once

#include <algorithm>
#include <cstdint>

using i8 = std::int8_t;
using u8 = std::uint8_t;
using i16 = std::int16_t;
using u16 = std::uint16_t;
using i32 = std::int32_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;
using u64 = std::uint64_t;
using i128 = __int128;
using u128 = unsigned __int128;

template <class Element> void bump(Element &&element, u32 by) { element += by; }

namespace campaign {

/// A kernel takes those that it uses, under these names.
struct Arguments : Scalars {
  kc::Slice<i32> in;
  kc::Slice<u64> wide;
  kc::Slice<i32, 2> plane;
  kc::DisjointSlice<u32> out;
  kc::DisjointSlice<u32, 2> table;
  kc::AtomicSlice<u32> counters;
  kc::DisjointSlice<u64> sink;
};

struct Kernel {
  const char *name;
  int block[3];
  void (*call)(const Arguments &);
};

/// Each batch defines this list, and ends it with a null name.
extern const Kernel kernels[];

} // namespace campaign
