// An asynchronous copy is under way until its own thread has waited for its group.
// RUN: %verdicts %s --block=64 --grid=1
// clang-format off
#include <cuda/pipeline>
#include <cuda_pipeline.h>
#define T threadIdx.x
#define KERNEL(name) __global__ void name(const int *in, int *out, int n)
#define COPY __shared__ int s[64]; __pipeline_memcpy_async(&s[T], &in[T], 4)
#define COMMIT __pipeline_commit()
#define WAIT __pipeline_wait_prior

KERNEL(waits) { COPY; COMMIT; WAIT(0); __syncthreads(); out[T] = s[63 - T]; }                // proved
KERNEL(waits_late) { COPY; COMMIT; __syncthreads(); WAIT(0); out[T] = s[63 - T]; }           // racy
KERNEL(never_commits) { COPY; WAIT(0); __syncthreads(); out[T] = s[63 - T]; }                // racy
KERNEL(leaves_one) { COPY; COMMIT; WAIT(1); __syncthreads(); out[T] = s[63 - T]; }           // racy
KERNEL(leaves_another) { COPY; COMMIT; COMMIT; WAIT(1); __syncthreads(); out[T] = s[63 - T]; } // proved
KERNEL(reads_own) { COPY; COMMIT; WAIT(0); out[T] = s[T]; }                                  // proved
KERNEL(reads_own_early) { COPY; COMMIT; out[T] = s[T]; WAIT(0); }                            // racy: before it has waited
KERNEL(fixed_place) { __shared__ int s[64]; if (T == 0) __pipeline_memcpy_async(&s[8], in, 4); else out[T] = s[8]; } // racy
KERNEL(other_place) { __shared__ int s[64]; if (T == 0) __pipeline_memcpy_async(&s[8], in, 4); else out[T] = s[0]; } // proved
KERNEL(overwrites_source) { __shared__ int s[64]; __pipeline_memcpy_async(&s[T], &out[T], 4); COMMIT; out[T] = 0; WAIT(0); } // racy

template <int Stages, int Ahead, int Pending> __device__ void pipeline(const int *in, int *out, int n) {
  __shared__ int ring[Stages][64];
  for (int k = 0; k < Ahead; ++k) {
    __pipeline_memcpy_async(&ring[k][T], &in[64 * k + T], 4);
    COMMIT;
  }
  int sum = 0;
  for (int k = 0; k < n; ++k) {
    WAIT(Pending);
    __syncthreads();
    if (k + Ahead < n)
      __pipeline_memcpy_async(&ring[(k + Ahead) % Stages][T], &in[64 * (k + Ahead) + T], 4);
    COMMIT;
    sum += ring[k % Stages][63 - T];
  }
  out[T] = sum;
}
KERNEL(three_stages) { pipeline<3, 2, 1>(in, out, n); }                                      // proved
KERNEL(waits_too_little) { pipeline<3, 2, 2>(in, out, n); }                                  // racy
KERNEL(too_few_stages) { pipeline<2, 2, 1>(in, out, n); }                                    // racy

template <int Commits, int Waits> __device__ void batches(const int *in, int *out, int n) {
  __shared__ int s[64];
  auto pipe = cuda::make_pipeline();
  for (int k = 0; k < n; ++k) {
    for (int empty = 1; empty < Commits; ++empty) pipe.producer_commit();
    cuda::memcpy_async(&s[T], &in[64 * k + T], sizeof(int), pipe);
    pipe.producer_commit();
    for (int wait = 0; wait < Waits; ++wait) pipe.consumer_wait();
    __syncthreads();
    out[T] += s[63 - T];
    __syncthreads();
  }
}
KERNEL(one_batch) { batches<1, 1>(in, out, n); }                                             // proved
KERNEL(no_wait) { batches<1, 0>(in, out, n); }                                               // racy
KERNEL(waits_for_earlier_batch) { batches<2, 1>(in, out, 1); }                               // racy
KERNEL(waits_for_nothing) { batches<1, 2>(in, out, n); }                                     // unproved: a batch left
