// An mbarrier orders nothing unless it has been set up, and is still intact.
// RUN: %verdicts %s --block=64 --grid=1
// clang-format off
#include "Inputs/mbarriers.cuh"

enum Fault { None, Sometimes, AbsentThread, Late, Overwritten, GivenUp, Overlaps, SameCells };
template <Fault F> __device__ float whole_block(const float *in, int n) {
  __shared__ float s[64];
  __shared__ uint64_t bar;
  if (n == 7) return 0;
  if (F != Late && T == (F == AbsentThread ? n + 64 : 5) && (F != Sometimes || n > 0)) set_up(&bar, 64);
  __syncthreads();
  if (F == Overwritten && T == 0) bar = 0;
  if (F == GivenUp && T == 0) give_up(&bar);
  __syncthreads();
  s[T] = in[T];
  arrive(&bar);
  wait(&bar, 0);
  const float value = s[63 - T];
  __syncthreads();
  if (T == 0) F == Late ? set_up(&bar, 64) : void(bar = 0);
  return value;
}
KERNEL(set_up_first, whole_block<None>)          // proved
KERNEL(sometimes, whole_block<Sometimes>)        // unproved: not plainly set up
KERNEL(absent_thread, whole_block<AbsentThread>) // unproved: not plainly set up
KERNEL(late, whole_block<Late>)                  // unproved: before their use
KERNEL(overwritten, whole_block<Overwritten>)    // unproved: leaves the mbarriers alone
KERNEL(given_up, whole_block<GivenUp>)           // unproved: given up after

extern __shared__ __align__(16) char bytes[];
extern __shared__ uint64_t words[];
template <Fault F> __device__ float dynamic_ring(const float *in, int n) {
  uint64_t *full = (uint64_t *)bytes, *empty = words + (F == SameCells ? 0 : 2);
  float *s = (float *)(bytes + (F == Overlaps ? 24 : 32)), sum = 0;
  if (T == 0) for (int i = 0; i < 2 && (F != Sometimes || i < n - 1); ++i) set_up(full + i, 32), set_up(empty + i, 32);
  __syncthreads();
  for (int k = 0; k < n; ++k) {
    if (T < 32) { wait(empty + k % 2, k / 2 % 2 ^ 1); s[k % 2 * 32 + T] = in[k]; arrive(full + k % 2); }
    else { wait(full + k % 2, k / 2 % 2); sum += s[k % 2 * 32 + 63 - T]; arrive(empty + k % 2); }
  }
  return sum;
}
KERNEL(two_names, dynamic_ring<None>)          // proved
KERNEL(same_cells, dynamic_ring<SameCells>)    // unproved: count
KERNEL(stage_unset, dynamic_ring<Sometimes>)   // unproved: not plainly set up
KERNEL(data_overlaps, dynamic_ring<Overlaps>)  // unproved: leaves the mbarriers alone
