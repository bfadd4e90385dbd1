#include "portable.h"

__device__ int global_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ float block_total(float value) {
  __shared__ float totals[2];
  for (int step = 16; step > 0; step /= 2)
    value += __shfl_down_sync(~0U, value, step);
  if (threadIdx.x % 32 == 0)
    totals[threadIdx.x / 32] = value;
  __syncthreads();
  return totals[0] + totals[1];
}

__device__ void count_odd(int *counter, int value) { atomicAdd(counter, min(value & 1, 1)); }

__device__ unsigned first_lane_with(unsigned value) {
  unsigned lanes;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
  return __ffs(__match_any_sync(__activemask(), value) & (2 * lanes + 1)) - 1;
}
