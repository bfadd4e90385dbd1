// CUDA's words in kernelc's terms, so that a kernel of cuda_kernels.py can run under the sanitizer.
#pragma once

#include "mutants.h"

#include <algorithm>
#include <bit>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
struct uint3 {
  unsigned x, y;
};
template <class Position> uint3 to_uint3(Position position) {
  return {static_cast<unsigned>(position.x), static_cast<unsigned>(position.y)};
}
#define threadIdx to_uint3(kc::thread_idx())
#define blockIdx to_uint3(kc::block_idx())
#define blockDim to_uint3(kc::block_dim())
#define gridDim to_uint3(kc::grid_dim())

inline void __syncthreads() { kc::sync_threads(); }
inline int __syncthreads_count(bool vote) { return kc::sync_threads_count(vote); }
inline int __syncthreads_or(bool vote) { return kc::sync_threads_or(vote); }
inline void __syncwarp() { kc::warp::sync(); }
template <int Lanes> void sync_lanes() { kc::warp::Group<Lanes>::sync(); }
inline void __threadfence_block() { kc::fence(kc::Order::seq_cst, kc::Scope::block); }

inline int __popc(unsigned bits) { return std::popcount(bits); }
inline unsigned __ballot_sync(unsigned, bool vote) { return kc::warp::ballot(vote); }
inline int __shfl_xor_sync(unsigned, int value, int bits) {
  return kc::warp::shuffle_xor(value, bits);
}
inline int __shfl_down_sync(unsigned, int value, int distance) {
  return kc::warp::shuffle_down(value, distance);
}
inline int __shfl_sync(unsigned, int value, int source, int width = kc::warp::size) {
  return kc::warp::shuffle(value, kc::warp::lane() / width * width + source % width);
}

inline unsigned atomicAdd(unsigned *cell, unsigned amount) {
  return kc::atomic(*cell).fetch_add(amount, kc::Order::relaxed, kc::Scope::device);
}
inline unsigned atomicAdd_block(unsigned *cell, unsigned amount) {
  return kc::atomic(*cell).fetch_add(amount, kc::Order::relaxed, kc::Scope::block);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

struct Memory {
  kc::Slice<int> in;
  kc::DisjointSlice<unsigned> a, b;
};

/// The sanitizer stops at a read of shared memory that was never written, and would miss what
/// follows.
inline void clear(unsigned *words, int count) {
  if (kc::thread_idx().x == 0 && kc::thread_idx().y == 0)
    for (int i = 0; i < count; ++i)
      words[i] = 0;
  kc::sync_threads();
}

/// The worst that any input shows.
inline Finding try_out(void (*kernel)(Memory, int), kc::Grid grid, kc::Grid block, int n) {
  using Launch = Forward<void (*)(Memory, int)>;
  Launch::current = kernel;
  constexpr int size = 8192;
  Finding worst = Finding::clean;
  for (const unsigned limit : {1, 4, 39}) {
    std::vector<int> values(size);
    for (int i = 0; i < size; ++i)
      values[i] = static_cast<int>((i * 2654435761U >> 13) % limit + (limit != 4));
    worst = std::max(worst, observe([&](kc::Stream &stream) {
                       auto in = stream.upload(values);
                       auto a = stream.zeros<unsigned>(size), b = stream.zeros<unsigned>(size);
                       stream.launch<Launch::call>(kc::Config{grid, block}, Memory{in, a, b}, n);
                     }));
  }
  return worst;
}
