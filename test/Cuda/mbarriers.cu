// An mbarrier at which the whole block arrives and waits is a barrier.
// RUN: %verdicts %s
// clang-format off
#include <cuda/barrier>
#include <cuda_awbarrier_primitives.h>
#define T threadIdx.x
using Barrier = cuda::barrier<cuda::thread_scope_block>;
__device__ Barrier &declare() { __shared__ Barrier bar; return bar; }
#define SET_UP(count) __shared__ int s[64]; Barrier &bar = declare(); if (T == 0) init(&bar, count); __syncthreads()

__global__ void whole(int *x) { SET_UP(blockDim.x); s[T] = T; bar.arrive_and_wait(); x[T] = s[63 - T]; }       // proved
__global__ void too_late(int *x) { SET_UP(64); s[T] = T; x[T] = s[63 - T]; bar.arrive_and_wait(); }            // racy
__global__ void too_few(int *x) { SET_UP(32); s[T] = T; bar.arrive_and_wait(); x[T] = s[63 - T]; }             // unproved: count
__global__ void skipped(int *x) { SET_UP(64); if (T < 32) bar.arrive_and_wait(); x[T] = 0; }                   // divergent
__global__ void leaves(int *x) { SET_UP(64); if (T >= 32) return; bar.arrive_and_wait(); x[T] = 0; }           // divergent
__global__ void never_waits(int *x) { SET_UP(64); (void)bar.arrive(); x[T] = 0; }                              // proved
__global__ void unpublished(int *x) { Barrier &bar = declare(); if (T == 0) init(&bar, 64); bar.arrive_and_wait(); } // racy

#define SPLIT(between, after) SET_UP(64); s[T] = T; auto token = bar.arrive(); between; bar.wait(std::move(token)); after
__global__ void split(int *x) { SPLIT(x[T] = 1, x[T] += s[63 - T]); }                      // proved
__global__ void reads_between(int *x) { SPLIT(x[T] = s[63 - T], ); }                       // racy
__global__ void writes_between(int *x) { SPLIT(if (T == 3) s[T] = 0, x[T] = s[63 - T]); }  // racy
__global__ void loops_between(int *x) { SPLIT(for (int i = 0; i < x[64]; ++i) x[T] += i, ); } // proved
__global__ void races_in_loop(int *x) { SPLIT(for (int i = 0; i < x[64]; ++i) x[T] += s[63 - T], ); } // racy

template <bool WaitsAgain> __device__ void copy_rounds(int *x, const int *in, int n) {
  SET_UP(64);
  for (int i = 0; i < n; ++i) {
    cuda::memcpy_async(&s[T], &in[i * 64 + T], sizeof(int), bar);
    bar.arrive_and_wait();
    x[T] += s[63 - T];
    if (WaitsAgain)
      bar.arrive_and_wait();
  }
}
__global__ void copies(int *x, const int *in, int n) { copy_rounds<true>(x, in, n); }       // proved
__global__ void copies_early(int *x, const int *in, int n) { copy_rounds<false>(x, in, n); } // racy

#define BULK(expected) alignas(16) __shared__ int tile[64]; SET_UP(64); \
  if (T == 0) { cuda::device::memcpy_async_tx(tile, in, cuda::aligned_size_t<16>(256), bar); cuda::device::barrier_expect_tx(bar, expected); }
__global__ void bulk(int *x, const int *in) { BULK(256); bar.arrive_and_wait(); x[T] = tile[T]; }       // proved
__global__ void bulk_early(int *x, const int *in) { BULK(256); __syncthreads(); x[T] = tile[T]; bar.arrive_and_wait(); } // racy
__global__ void bulk_short(int *x, const int *in) { BULK(128); bar.arrive_and_wait(); x[T] = tile[T]; } // unproved: the bytes

#define RAW __shared__ int s[64]; __shared__ __mbarrier_t bar; if (T == 0) __mbarrier_init(&bar, 64); __syncthreads()
__global__ void polled(int *x) { // proved
  RAW;
  s[T] = T;
  const auto token = __mbarrier_arrive(&bar);
  while (!__mbarrier_test_wait(&bar, token)) {}
  x[T] = s[63 - T];
}
__global__ void tested_once(int *x) { // unproved: repeated until it succeeds
  RAW;
  s[T] = T;
  x[T] = __mbarrier_test_wait(&bar, __mbarrier_arrive(&bar));
  x[T] = s[63 - T];
}
__device__ void meet(__mbarrier_t *bar, int parity) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(bar));
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address));
  asm volatile("{ .reg .pred p;\n again:\n mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
               "@p bra done;\n bra again;\n done:\n }" ::"r"(address), "r"(parity));
}
#define ROUNDS(second) RAW; for (int i = 0; i < n; ++i) { s[T] = i; meet(&bar, 0); x[T] += s[63 - T]; meet(&bar, second); }
__global__ void parities(int *x, int n) { ROUNDS(1); }     // proved
__global__ void stale_parity(int *x, int n) { ROUNDS(0); } // unproved: the phase in which

void run(int *x, const int *in, int n) {
#define RUN(kernel, ...) kernel<<<1, 64>>>(x, ##__VA_ARGS__)
  RUN(whole); RUN(too_late); RUN(too_few); RUN(skipped); RUN(leaves); RUN(never_waits); RUN(unpublished);
  RUN(split); RUN(reads_between); RUN(writes_between); RUN(loops_between); RUN(races_in_loop); RUN(copies, in, n);
  RUN(bulk, in); RUN(bulk_early, in); RUN(bulk_short, in);
  RUN(copies_early, in, n); RUN(polled); RUN(tested_once); RUN(parities, n); RUN(stale_parity, n);
}
