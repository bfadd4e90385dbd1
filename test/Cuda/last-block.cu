// The block that counts itself last may use what the others have released.
// RUN: %verdicts %s --block=64
// RUN: %kernelc check %s --block=64 --kernel=by_one_thread --report | FileCheck %s
// CHECK: last-block.cu:{{[0-9]+}}: this counter is 0 when the kernel starts
// clang-format off
#define T threadIdx.x
#define B blockIdx.x
#define LAST (gridDim.x - 1)

__global__ void by_one_thread(int *x, unsigned *count) { // proved
  if (T != 0)
    return;
  x[B] = 1;
  __threadfence();
  if (atomicAdd(count, 1) == LAST)
    __threadfence(), x[0] += x[1], *count = 0;
}

template <typename Wait, typename Draw> __device__ void gather(int *x, Wait wait, Draw draw) {
  __shared__ bool is_last;
  x[64 * B + T] = T;
  wait();
  if (T == 0)
    is_last = draw();
  __syncthreads();
  __threadfence();
  if (is_last)
    for (int i = 1; i < gridDim.x; ++i)
      x[T] += x[64 * i + T];
}
#define GATHER(wait, draw) gather(x, [&] { wait; }, [&] { return draw; })
#define RELEASE __threadfence(); __syncthreads()
#define ARGUMENTS int *x, unsigned *count
__global__ void added(ARGUMENTS) { GATHER(RELEASE, atomicAdd(count, 1) == LAST); }                     // proved
__global__ void increased(ARGUMENTS) { GATHER(RELEASE, atomicInc(count, LAST) == LAST); }              // proved
__global__ void wraps_early(ARGUMENTS) { GATHER(RELEASE, atomicInc(count, 3) == LAST); }               // unproved
__global__ void not_last(ARGUMENTS) { GATHER(RELEASE, atomicAdd(count, 1) == LAST - 1); }              // unproved: fences
__global__ void by_two(ARGUMENTS) { GATHER(RELEASE, atomicAdd(count, 2) == LAST); }                    // unproved: fences
__global__ void own_counter(ARGUMENTS) { GATHER(RELEASE, atomicAdd(count + B, 1) == LAST); }           // racy
__global__ void no_fence(ARGUMENTS) { GATHER(__syncthreads(), atomicAdd(count, 1) == LAST); }          // racy
__global__ void no_barrier(ARGUMENTS) { GATHER(__threadfence(), atomicAdd(count, 1) == LAST); }        // racy
__global__ void narrow_fence(ARGUMENTS) { // racy
  GATHER(__threadfence_block(); __syncthreads(), atomicAdd(count, 1) == LAST);
}
__global__ void fence_of_some(ARGUMENTS) { // unproved: fences
  GATHER(if (T == 1) __threadfence(); __syncthreads(), atomicAdd(count, 1) == LAST);
}
__global__ void counted_twice(ARGUMENTS) { // unproved: fences
  GATHER(RELEASE; if (T == 1) atomicAdd(count, 1), atomicAdd(count, 1) == LAST);
}
__global__ void other_counter(ARGUMENTS) { // proved
  GATHER(RELEASE; atomicAdd(count + 1, 1), atomicAdd(count, 1) == LAST);
}
__global__ void written_again(ARGUMENTS) { // racy
  GATHER(RELEASE; x[64 * B + T] = 0; __syncthreads(), atomicAdd(count, 1) == LAST);
}
template <int Writer> __device__ void fence_in_branch(ARGUMENTS, bool waits) {
  if (T == Writer)
    x[B] = 1, __threadfence();
  if (waits)
    __syncthreads();
  if (T == 0 && atomicAdd(count, 1) == LAST)
    __threadfence(), x[-1] = x[0];
}
__global__ void other_fences(ARGUMENTS) { fence_in_branch<1>(x, count, true); }        // proved
__global__ void drawer_fences(ARGUMENTS) { fence_in_branch<0>(x, count, false); }      // proved
__global__ void other_fences_late(ARGUMENTS) { fence_in_branch<1>(x, count, false); }  // racy
__global__ void every_thread(ARGUMENTS) { // unproved: fences
  x[64 * B + T] = T;
  RELEASE;
  if (atomicAdd(count, 1) == LAST)
    __threadfence(), x[-1] = x[0];
}
__global__ void in_loop(ARGUMENTS, int steps) { // unproved: fences
  for (int i = 0; i < steps && T == 0; ++i) {
    x[B] = 1;
    __threadfence();
    if (atomicAdd(count, 1) == LAST)
      __threadfence(), x[-1] = x[0];
  }
}

template <typename Read> __device__ void collect(ARGUMENTS, Read read) {
  if (T != 0)
    return;
  x[B] = 1;
  __threadfence();
  if (atomicAdd(count, 1) == LAST)
    x[-1] = read();
}
__global__ void no_acquire(ARGUMENTS) { collect(x, count, [&] { return x[0]; }); }                     // racy
__global__ void volatile_read(ARGUMENTS) { collect(x, count, [&] { return *(volatile int *)x; }); }    // proved
__global__ void by_row(ARGUMENTS) { // proved
  if (T != 0)
    return;
  int *row = x + blockIdx.y * gridDim.x;
  row[B] = 1;
  __threadfence();
  if (atomicAdd(count + blockIdx.y, 1) == LAST)
    __threadfence(), row[0] += row[LAST];
}
// Volatile shared memory hands nothing over to another block.
__global__ void after_volatile(ARGUMENTS) { // racy
  __shared__ volatile int own[64];
  own[T] = T;
  if (T != 0)
    return;
  x[B] = own[0];
  __threadfence();
  if (atomicAdd(count, 1) == LAST)
    x[-1] = x[0];
}
