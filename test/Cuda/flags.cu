// A flag orders accesses if it is raised by a release and seen by an acquire, or between fences.
// RUN: %verdicts %s --block=64 --grid=4
// clang-format off
#define T threadIdx.x
#define KERNEL(name) __global__ void name(int *data, int *flag, int *out)
#define HAND_OVER(raise, wait) \
  if (blockIdx.x == 0) { data[T] = 1; __syncthreads(); if (T == 0) { raise; } } \
  else { if (T == 0) { wait; } __syncthreads(); out[blockIdx.x * 64 + T] = data[63 - T]; }
#define FENCE __threadfence()
#define RAISE atomicExch(flag, 1)
#define STORE(order) asm volatile("st." order ".gpu.global.b32 [%0], %1;" ::"l"(flag), "r"(1))
#define POLL(order) int seen; do asm volatile("ld." order ".gpu.global.b32 %0, [%1];" : "=r"(seen) : "l"(flag)); while (!seen)

KERNEL(released) { HAND_OVER(STORE("release"), POLL("acquire")) }                              // proved
KERNEL(relaxed) { HAND_OVER(STORE("relaxed"), POLL("acquire")) }                               // racy
KERNEL(added) { HAND_OVER(FENCE; RAISE, while (atomicAdd(flag, 0) == 0) {} FENCE) }            // proved
KERNEL(swapped) { HAND_OVER(FENCE; RAISE, while (atomicCAS(flag, 1, 1) != 1) {} FENCE) }       // proved
KERNEL(raised_by_poll) { HAND_OVER(FENCE; RAISE, while (atomicAdd(flag, 1) == 0) {} FENCE) }   // unproved
KERNEL(waits_for_zero) { HAND_OVER(FENCE; RAISE, while (atomicAdd(flag, 0) != 0) {} FENCE) }   // unproved
KERNEL(not_released) { HAND_OVER(RAISE, while (atomicOr(flag, 0) == 0) {} FENCE) }             // racy
KERNEL(not_acquired) { HAND_OVER(FENCE; RAISE, while (atomicOr(flag, 0) == 0) {}) }            // racy
#define SHARE(before, after) \
  if (blockIdx.x == 0) { before; __syncthreads(); if (T == 0) { after; RAISE; } } \
  else if (T == 0) { POLL("acquire"); out[blockIdx.x] = data[63]; }
KERNEL(each_fences) { SHARE(data[T] = 1; FENCE, ) }                                            // proved
KERNEL(each_fences_early) { SHARE(FENCE; data[T] = 1, ) }                                      // racy
KERNEL(writer_exits) { SHARE(data[T] = 1; if (T >= 32) return, FENCE) }                        // unproved
KERNEL(writer_exits_before_last) { // unproved
  data[blockIdx.x * 64 + T] = 1;
  if (T >= 32) return;
  __syncthreads();
  if (T == 0) { FENCE; if (atomicAdd(flag, 1) == 3) { FENCE; *out = data[63]; } }
}

// The matrix instructions order nothing either, and need the whole warp.
#define MMA asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%2}, {%0, %1};" : "+r"(c), "+r"(d) : "r"(a))
#define MULTIPLY(sync, when) __shared__ int4 s[64]; int a, c = 0, d = 0; s[T] = {1, 2, 3, int(T)}; sync; \
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(a) : "r"(unsigned(__cvta_generic_to_shared(&s[T ^ 1])))); \
  if (when) MMA; out[blockIdx.x * 64 + T] = c + d
KERNEL(multiplies) { MULTIPLY(__syncwarp(), T < 32); }                                         // proved
KERNEL(loads_early) { MULTIPLY(, T < 32); }                                                    // racy
KERNEL(half_a_warp) { MULTIPLY(__syncwarp(), T < 16); }                                        // divergent
