// An assumption that the file's own launch contradicts is a finding. Each fault has a twin without
// it.
// RUN: %verdicts %s
// clang-format off
#include <cooperative_groups.h>
#include <cuda/atomic>
#define T threadIdx.x
#define GLOBAL (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void forgets_block(int *x, int n) { if (T < n) x[T] += 1; }                     // racy
__global__ void one_block(int *x, int n) { if (T < n) x[T] += 1; }                         // proved

template <int Size> __device__ void stage(int *x, int n) {
  __shared__ int s[Size];
  if (GLOBAL < n)
    s[T] = x[GLOBAL]; // here
}
__global__ void overruns(int *x, int n) { stage<96>(x, n); }                               // faulty: outside 's'
__global__ void fits(int *x, int n) { stage<128>(x, n); }                                  // proved
__global__ void size_is_free(int *x, int n) { stage<128>(x, n); }                          // proved
__global__ void forgets_sizeof(int *x) { extern __shared__ int s[]; s[T] = x[T]; }         // faulty
__global__ void has_sizeof(int *x) { extern __shared__ int s[]; s[T] = x[T]; }             // proved

__global__ void overflows(char *x, int pitch) { x[int(blockIdx.x) * pitch + int(T)] = 0; } // faulty: overflows
__global__ void widens(char *x, long pitch) { x[blockIdx.x * pitch + T] = 0; }             // proved
__global__ void breaks(int *x) { __builtin_assume(T < 48); x[T % 48] = T; }                // faulty: assumption is false
__global__ void asserts(int *x) { assert(T < 48); x[T % 48] = T; }                         // proved
__global__ void breaks_once(int *x) { __builtin_assume(blockDim.x == 32); x[T % 32] = T; } // faulty

__device__ int table[64];
__global__ void overlaps(const int *from, int *to, int n) { if (GLOBAL < n) to[GLOBAL] = from[GLOBAL]; } // racy
__global__ void adjoins(const int *from, int *to, int n) { if (GLOBAL < n) to[GLOBAL] = from[GLOBAL]; }  // proved
__global__ void other_name(int *out) { out[T] = table[63 - T]; }                           // racy
__global__ void other_half(int *out) { out[T] = table[T]; }                                // proved

__device__ void reverse(int *x) {
  const auto grid = cooperative_groups::this_grid();
  const int own = x[grid.thread_rank()];
  grid.sync();
  x[grid.size() - 1 - grid.thread_rank()] = own;
}
__global__ void plain_launch(int *x) { reverse(x); }                                       // divergent: cooperative
__global__ void cooperative_launch(int *x) { reverse(x); }                                 // proved

__global__ void wide_factor(char *x, int pitch) { x[__umul24(blockIdx.x, pitch) + T] += 1; }   // racy
__global__ void narrow_factor(char *x, int pitch) { x[__umul24(blockIdx.x, pitch) + T] += 1; } // proved
__global__ void short_ticket(int *x, unsigned *next) { x[(unsigned short)atomicAdd(next, 1)] = T; } // unproved
__global__ void whole_ticket(int *x, unsigned *next) { x[atomicAdd(next, 1)] = T; }        // proved
__global__ void long_shift(int *x) { if ((1U << T) == 0) *x = T; }                         // racy
__global__ void short_shift(int *x) { if ((1U << T) == 0) *x = T; }                        // proved

__global__ void unset(int *x) { int at; if (T < 5) at = T; x[at + 8 * (T >= 5) * T] = T; } // unproved
__global__ void set(int *x) { int at = 0; if (T < 5) at = T; x[at + 8 * (T >= 5) * T] = T; } // proved
template <class Flag> __device__ void serve(Flag *stop) {
  if (*stop == 0)
    __syncthreads();
  __syncthreads();
}
__global__ void polls(volatile int *stop) { serve(stop); }                                 // divergent
__global__ void reads(int *stop) { serve(stop); }                                          // proved
template <cuda::thread_scope Scope> __device__ void count(int *x) { cuda::atomic_ref<int, Scope>(*x) += 1; }
__global__ void thread_scope(int *x) { count<cuda::thread_scope_thread>(x); }              // racy
__global__ void block_scope(int *x) { count<cuda::thread_scope_block>(x); }                // proved

void run(int *x, char *bytes, unsigned *next, int n, int threads) {
  const int blocks = (n + 127) / 128;
  forgets_block<<<blocks, 128>>>(x, n);
  one_block<<<1, 128>>>(x, n);
  overruns<<<blocks, 128>>>(x, n);
  fits<<<blocks, 128>>>(x, n);
  size_is_free<<<blocks, threads>>>(x, n);
  forgets_sizeof<<<1, threads, threads>>>(x);
  has_sizeof<<<1, threads, threads * sizeof(int)>>>(x);
  overflows<<<70000, 64>>>(bytes, 40000);
  widens<<<70000, 64>>>(bytes, 40000);
  breaks<<<1, 64>>>(x);
  asserts<<<1, 64>>>(x);
  breaks_once<<<1, 32>>>(x);
  breaks_once<<<1, 64>>>(x);
  overlaps<<<blocks, 128>>>(x, x + n - 1, n);
  adjoins<<<blocks, 128>>>(x, x + n, n);
  int *named;
  cudaGetSymbolAddress((void **)&named, table);
  other_name<<<1, 64>>>(named);
  other_half<<<1, 32>>>(named + 32);
  plain_launch<<<8, 64>>>(x);
  void *arguments[] = {&x};
  cudaLaunchCooperativeKernel((void *)cooperative_launch, 8, 64, arguments);
  wide_factor<<<4, 32>>>(bytes, 3 << 24);
  narrow_factor<<<4, 32>>>(bytes, 3 << 20);
  short_ticket<<<1024, 128>>>(x, next);
  whole_ticket<<<1024, 128>>>(x, next);
  long_shift<<<1, 40>>>(x);
  short_shift<<<1, 32>>>(x);
  unset<<<1, 64>>>(x);
  set<<<1, 64>>>(x);
  polls<<<1, 64>>>(x);
  reads<<<1, 64>>>(x);
  thread_scope<<<1, 64>>>(x);
  block_scope<<<1, 64>>>(x);
}
