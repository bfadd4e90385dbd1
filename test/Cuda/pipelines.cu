// Rings of shared buffers that `cp.async` and `cuda::pipeline` fill, in the usual ways of writing
// them.
// RUN: %verdicts %s --block=64 --grid=1
// clang-format off
#include <cassert>
#include <cooperative_groups.h>
#include <cuda/pipeline>
#define T threadIdx.x
#define KERNEL(name, ...) __global__ void name(const float *in, float *out, int n) { assert(n > 0); out[T] = __VA_ARGS__(in, n); }
__device__ void copy(void *to, const void *from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(unsigned(__cvta_generic_to_shared(to))), "l"(from));
}
__device__ void commit() { asm volatile("cp.async.commit_group;"); }
template <int Pending> __device__ void wait() { asm volatile("cp.async.wait_group %0;" ::"n"(Pending)); }

template <int Pending> __device__ float wrapping(const float *in, int n) {
  __shared__ float s[4][64];
  int write = 0, read = 0;
  float sum = 0;
  for (; write < 3; ++write) { copy(&s[write][T], in + write * 64 + T); commit(); }
  for (int k = 0; k < n; ++k) {
    wait<Pending>();
    __syncthreads();
    if (k + 3 < n) copy(&s[write][T], in + (k + 3) * 64 + T);
    commit();
    sum += s[read][63 - T];
    if (++write == 4) write = 0;
    read = read == 3 ? 0 : read + 1;
  }
  return sum;
}
KERNEL(stage_counters, wrapping<2>) // proved
KERNEL(one_too_many, wrapping<3>)   // racy

template <int Last> __device__ float swapping(const float *in, int n) {
  __shared__ float a[64], b[64];
  float *now = a, *next = b, sum = 0;
  copy(now + T, in + T);
  commit();
  for (int k = 0; k < n; ++k) {
    if (k + 1 < n) { copy(next + T, in + (k + 1) * 64 + T); commit(); wait<1>(); } else wait<Last>();
    __syncthreads();
    sum += now[63 - T];
    __syncthreads();
    float *old = now; now = next; next = old;
  }
  return sum;
}
KERNEL(two_arrays, swapping<0>)   // proved
KERNEL(last_pending, swapping<1>) // racy

template <int Ahead, bool Syncs> __device__ float per_thread(const float *in, int n) {
  __shared__ float s[4][64];
  auto pipe = cuda::make_pipeline();
  float sum = 0;
  for (int k = 0, fetched = 0; k < n; ++k) {
    for (; fetched < n && fetched < k + Ahead; ++fetched) {
      pipe.producer_acquire();
      cuda::memcpy_async(&s[fetched % 4][T], in + fetched * 64 + T, sizeof(float), pipe);
      pipe.producer_commit();
    }
    pipe.consumer_wait();
    __syncthreads();
    sum += s[k % 4][63 - T];
    if (Syncs) __syncthreads();
    pipe.consumer_release();
  }
  return sum;
}
KERNEL(catches_up, per_thread<4, true>)       // proved
KERNEL(runs_too_far, per_thread<5, true>)     // racy
KERNEL(refills_too_soon, per_thread<4, false>) // racy

template <int Slots> __device__ float per_block(const float *in, size_t n) {
  __shared__ float s[Slots][64];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 3> state;
  auto block = cooperative_groups::this_thread_block();
  auto pipe = cuda::make_pipeline(block, &state);
  float sum = 0;
  for (size_t k = 0, fetched = 0; k < n; ++k) {
    for (; fetched < n && fetched < k + 3; ++fetched) {
      pipe.producer_acquire();
      cuda::memcpy_async(block, s[fetched % Slots], in + fetched * 64, sizeof(s[0]), pipe);
      pipe.producer_commit();
    }
    pipe.consumer_wait();
    sum += s[k % Slots][63 - T];
    pipe.consumer_release();
  }
  return sum;
}
KERNEL(shared_state, per_block<3>)  // proved
KERNEL(too_few_slots, per_block<2>) // racy

template <int Slots, int Producers> __device__ float in_roles(const float *in, int n) {
  __shared__ float s[Slots][32];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto pipe = cuda::make_pipeline(cooperative_groups::this_thread_block(), &state, Producers);
  float sum = 0;
  for (int k = 0; k < n; ++k) {
    if (T < 32) {
      pipe.producer_acquire();
      cuda::memcpy_async(&s[k % Slots][T], in + k * 32 + T, sizeof(float), pipe);
      pipe.producer_commit();
    } else {
      pipe.consumer_wait();
      sum += s[k % Slots][63 - T];
      pipe.consumer_release();
    }
  }
  return sum;
}
KERNEL(partitioned, in_roles<2, 32>) // proved
KERNEL(one_slot, in_roles<1, 32>)    // racy
KERNEL(miscounted, in_roles<2, 16>)  // unproved: count
