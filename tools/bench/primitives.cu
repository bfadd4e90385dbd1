// CUB's side of primitives.py.
#include "harness.h"

#include <cub/cub.cuh>

#include <cstdio>
#include <cstdlib>

using bench::Buffer;
using std::uint32_t;

namespace {

struct IsNegative {
  __device__ bool operator()(int value) const { return value < 0; }
};

/// CUB's temporary storage is allocated once, outside what is timed.
template <class Call> void with_scratch(Call call) {
  constexpr std::size_t capacity = std::size_t{3} << 30;
  static void *scratch = nullptr;
  std::size_t bytes = capacity;
  if ((!scratch && cudaMalloc(&scratch, capacity) != cudaSuccess) ||
      call(scratch, bytes) != cudaSuccess) {
    std::fputs("FAILED: CUB gave an error\n", stderr);
    std::abort();
  }
}

int size_of(const Buffer &buffer) { return static_cast<int>(buffer.extents[0]); }

template <class T> void scan(Buffer out, Buffer x) {
  with_scratch([&](void *scratch, std::size_t &bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, x.as<T>(), out.as<T>(), size_of(x));
  });
}

} // namespace

extern "C" {

void sort_keys(Buffer out, Buffer keys) {
  with_scratch([&](void *scratch, std::size_t &bytes) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys.as<uint32_t>(), out.as<uint32_t>(),
                                          size_of(keys));
  });
}

void sort_pairs(Buffer out_values, Buffer out_keys, Buffer keys, Buffer values) {
  with_scratch([&](void *scratch, std::size_t &bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys.as<uint32_t>(),
                                           out_keys.as<uint32_t>(), values.as<uint32_t>(),
                                           out_values.as<uint32_t>(), size_of(keys));
  });
}

void scan_32(Buffer out, Buffer x) { scan<int>(out, x); }
void scan_64(Buffer out, Buffer x) { scan<std::int64_t>(out, x); }

void select_negative(Buffer out, Buffer count, Buffer x) {
  with_scratch([&](void *scratch, std::size_t &bytes) {
    return cub::DeviceSelect::If(scratch, bytes, x.as<int>(), out.as<int>(),
                                 count.as<std::int64_t>(), size_of(x), IsNegative());
  });
}

void histogram(Buffer counts, Buffer x) {
  with_scratch([&](void *scratch, std::size_t &bytes) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, x.as<int>(), counts.as<int>(),
                                               size_of(counts) + 1, 0, size_of(counts), size_of(x));
  });
}

} // extern "C"
