// A multiplier and a shift that the host has worked out stand for a division.
// RUN: %verdicts %s
// RUN: %kernelc check %s --kernel=in_struct --report | FileCheck %s
// CHECK: reciprocals.cu:[[#@LINE+6]]: what this divides by means of a multiplier is below 2^31
// clang-format off
struct Divider {
  unsigned multiplier, shift, divisor;

  __device__ unsigned divide(unsigned n) const {
    return (__umulhi(n, multiplier) + n) >> shift;
  }
};

template <int Bias = 1, int Slack = 0> static Divider make_divider(unsigned d) {
  unsigned shift = 0;
  for (; shift < 32; ++shift)
    if ((1u << shift) >= d - Slack)
      break;
  return {unsigned((1ull << 32) * ((1ull << shift) - d) / d + Bias), shift, d};
}

#define POSITION const unsigned i = blockIdx.x * 256 + threadIdx.x
__device__ void pad(float *x, Divider by, unsigned pitch) {
  POSITION;
  const unsigned row = by.divide(i);
  x[row * pitch + (i - row * by.divisor)] += 1;
}
__global__ void in_struct(float *x, Divider by, unsigned pitch) { pad(x, by, pitch); }   // proved
__global__ void short_pitch(float *x, Divider by, unsigned pitch) { pad(x, by, pitch); } // racy
__global__ void wide_product(float *x, unsigned multiplier, unsigned shift, unsigned d) { // proved
  POSITION;
  const unsigned row = (unsigned((unsigned long long)i * multiplier >> 32) + i) >> shift;
  if (row < 64)
    x[(i - row * d) * 64 + row] += 1;
}
__global__ void only_rows(float *x, Divider by) { POSITION; x[by.divide(i)] += 1; }      // racy
__global__ void wrong_multiplier(float *x, Divider by, unsigned pitch) { pad(x, by, pitch); } // unproved
__global__ void wrong_shift(float *x, Divider by, unsigned pitch) { pad(x, by, pitch); }      // unproved
__global__ void other_shift(float *x, Divider by, unsigned pitch) { pad(x, by, pitch); }      // unproved

__global__ void by_constant(float *x, Divider by, unsigned pitch) { pad(x, by, pitch); }      // proved

// Blocks share out the steps of all tiles. The one that finishes a tile that another began owns it.
template <bool MustFinish> __device__ void fix_up(float *x, int work, Divider tile, Divider row, int pitch) {
  const int first = long(int(blockIdx.x)) * work / gridDim.x, end = long(int(blockIdx.x) + 1) * work / gridDim.x;
  auto rest = [](unsigned n, Divider by) { return n - by.divide(n) * by.divisor; };
  const bool idles = first == end, begins = rest(first, tile) == 0, stays = tile.divide(first) == tile.divide(end) && rest(end, tile) != 0;
  if (!idles && !begins && !(MustFinish && stays))
    x[(int(row.divide(first)) * pitch + int(tile.divide(rest(first, row)))) * 256 + threadIdx.x] += 1;
}
__global__ void owner(float *x, int work, Divider tile, Divider row, int pitch) { fix_up<true>(x, work, tile, row, pitch); }   // proved
__global__ void helpers(float *x, int work, Divider tile, Divider row, int pitch) { fix_up<false>(x, work, tile, row, pitch); } // racy

void run_tiles(float *x, int blocks, int work, int steps, int columns) {
  if (steps <= 0 || columns <= 0)
    return;
  owner<<<blocks, 256>>>(x, work, make_divider(steps), make_divider(steps * columns), columns);
  helpers<<<blocks, 256>>>(x, work, make_divider(steps), make_divider(steps * columns), columns);
}

void run(float *x, unsigned blocks, unsigned d, unsigned other) {
  if (d > 4096)
    return;
  const Divider by = make_divider(d);
  in_struct<<<blocks, 256>>>(x, by, d + 1);
  short_pitch<<<blocks, 256>>>(x, by, d - 1);
  wide_product<<<blocks, 256>>>(x, by.multiplier, by.shift, d);
  by_constant<<<blocks, 256>>>(x, {1, 4, 16}, 17);
  only_rows<<<blocks, 256>>>(x, by);
  wrong_multiplier<<<blocks, 256>>>(x, make_divider<0>(d), d + 1);
  wrong_shift<<<blocks, 256>>>(x, make_divider<1, 1>(d), d + 1);
  other_shift<<<blocks, 256>>>(x, {by.multiplier, make_divider(other).shift, d}, d + 1);
}
