// Barriers, masks, votes and atomics.
// RUN: %verdicts %s --block=64
// clang-format off
#define T threadIdx.x
constexpr unsigned full = 0xffffffff;

__global__ void early_exit(int *x, int n) { // proved: only from sm_70
  if (T >= n)
    return;
  __syncthreads(); // here
}
__global__ void skips(int *x, int n) { // divergent
  if (T < n)
    __syncthreads();
  x[T] += 1;
}
__global__ void counted(int *x) { // proved
  __shared__ int s[64];
  s[T] = x[T];
  while (__syncthreads_or(s[T] > 0)) {
    const int next = s[(T + 1) % 64];
    if (__syncthreads_and(next == 0) || __syncthreads_count(next) == 1)
      break;
    s[T] = next - 1;
  }
}

template <typename Wait> __device__ void exchange(int *x, int distance, Wait wait) {
  __shared__ int s[64];
  s[T] = x[T];
  wait();
  x[T] = s[T ^ distance];
}
__global__ void in_warp(int *x) { exchange(x, 16, [] { __syncwarp(); }); }       // proved
__global__ void across_warps(int *x) { exchange(x, 32, [] { __syncwarp(); }); }  // racy
__global__ void only_fenced(int *x) { exchange(x, 1, [] { __threadfence(); }); } // racy
__global__ void only_shuffled(int *x) { exchange(x, 1, [] { __shfl_sync(full, 0, 0); }); } // racy
__global__ void in_half(int *x) { exchange(x, 8, [] { __syncwarp(0xffffu << (T & 16)); }); }       // proved
__global__ void across_halves(int *x) { exchange(x, 16, [] { __syncwarp(0xffffu << (T & 16)); }); } // racy
__global__ void lanes_not_named(int *x) { exchange(x, 16, [] { __syncwarp(0xffff); }); }           // divergent
__global__ void active_lanes(int *x) { exchange(x, 1, [] { __syncwarp(__activemask()); }); }       // unproved

__global__ void low_half(int *x) { // proved
  __shared__ int s[16];
  if (T < 16) {
    s[T] = __shfl_xor_sync(0xffff, x[T], 1);
    __syncwarp(0xffff);
    x[T] = s[15 - T];
  }
  __syncthreads();
}
__global__ void mask_too_wide(int *x) { // divergent
  int v = x[T];
  if (T < 16)
    v = __shfl_down_sync(full, v, 8); // here
  x[T] = v;
}
__global__ void mask_from_vote(int *x, int n) { // proved
  const unsigned mask = __ballot_sync(full, T < n);
  if (T < n)
    x[T] = __shfl_sync(mask, x[T], 0);
  __syncthreads();
}
__global__ void mask_from_other_vote(int *x, int n) { // divergent
  const unsigned mask = __ballot_sync(full, T <= n);
  if (T < n)
    x[T] = __shfl_down_sync(mask, x[T], 1);
}
__global__ void vote_after_exit(int *x, int n) { // proved
  if (T >= n)
    return;
  const unsigned mask = __ballot_sync(full, T % 3 == 0);
  if (T % 3 == 0)
    x[T] = __shfl_sync(mask, x[T], 0);
}
__global__ void eighths(int *x) { x[T] = __shfl_xor_sync(0xffu << (T & 24), x[T], 1); }            // proved
__global__ void masks_disagree(int *x) { x[T] = __shfl_xor_sync(0xffu << (T % 32 / 8), x[T], 1); } // divergent
__global__ void exited_lanes(int *x, int n) { // proved
  if (T >= n)
    return;
  x[T] = __any_sync(full, x[T]);
  __syncwarp();
}
__global__ void waiting_lanes(int *x, int n) { // divergent
  if (T < n)
    __syncwarp();
  __syncthreads();
}
__global__ void while_any(int *x) { // proved
  int v = x[T];
  while (__any_sync(full, v > 0))
    v = __shfl_up_sync(full, v, 1) - 1;
  x[T] = v;
}
__global__ void shuffled_index(int *x) { x[__shfl_xor_sync(full, T, 5, 8)] = T; } // proved
__global__ void broadcast_index(int *x) { x[__shfl_sync(full, T, 1, 2)] = T; }    // racy

__global__ void histogram(const int *x, int *bins) { atomicAdd(bins + x[T + 64 * blockIdx.x], 1); } // proved
__global__ void atomic_and_plain(int *x) { // racy
  atomicMax(x, T);                         // here
  x[1 + T] = x[0];                         // here
}
__global__ void block_scope(int *x) { atomicAdd_block(x + blockIdx.x, 1); }           // proved
__global__ void block_scope_too_narrow(int *x) { atomicAdd_block(x, blockIdx.x); }    // racy
__global__ void tickets(int *x, unsigned *count) { x[atomicAdd(count, 1)] = T; }      // proved
__global__ void increments(int *x, unsigned *count) { x[atomicInc(count, ~0u)] = T; } // proved
__global__ void wrapping(int *x, unsigned *count) { x[atomicInc(count, 7)] = T; }     // unproved
__global__ void swap_loop(int *x) { // proved
  int old = *x, guess;
  do {
    guess = old;
    old = atomicCAS(x, guess, guess * 3);
  } while (old != guess);
}
__global__ void swap_then_loop(int *x) { // proved
  int guess = x[T / 2];
  for (int old = atomicCAS(&x[T / 2], guess, guess * 3); old != guess;)
    guess = old, old = atomicCAS(&x[T / 2], old, old * 3);
}
__global__ void swap_loop_reading_anew(int *x) { // proved
  int guess;
  do
    guess = *x;
  while (atomicCAS(x, guess, guess * 3) != guess);
}
__global__ void swap_once(int *x) { atomicCAS(x, *x, T); } // racy
__global__ void swap_loop_from_cache(int *x) { // proved
  int old, guess;
  asm("ld.global.cg.b32 %0, [%1];" : "=r"(old) : "l"(x + T / 2));
  do {
    guess = old;
    old = atomicCAS(x + T / 2, guess, guess * 3);
  } while (old != guess);
}

__global__ void flag(const int *x, int *found) { // proved, same value
  if (x[T + 64 * blockIdx.x])
    *found = 1; // here
}
__global__ void two_flags(const int *x, int *found) { // racy
  if (x[T])
    *found = 1;
  else
    *found = 2;
}
__global__ void set_then_changed(int *x) { // racy
  *x = 1;
  *x = 2;
}
__global__ void set_then_read(int *x, int *y) { // racy
  *x = 1;
  y[T] = *x;
}
__global__ void copied_by_all(const float *x, float *y) { y[blockIdx.x] = 2 * x[blockIdx.x]; } // proved, same value
__global__ void differs_by_block(float *y) { y[T] = blockIdx.x; }                             // racy
__global__ void warp_sum(const float *x, float *y) { // proved, same value
  float v = x[T];
  for (int bit = 16; bit > 0; bit /= 2)
    v += __shfl_xor_sync(full, v, bit);
  y[T / 32] = v;
}
template <int Count> __device__ void sum_columns(const float *x, float *y, int first, int shift) {
  float sums[Count];
  for (int j = 0; j < Count; ++j)
    sums[j] = x[Count * T + j];
  for (int j = 0; j < Count; ++j) {
    float v = sums[j];
    for (int bit = first; bit > 0; bit /= 2)
      v += __shfl_xor_sync(full, v, bit);
    sums[j] = v;
    y[T / 32 * Count + j] = sums[(j + shift) % Count];
  }
}
__global__ void sums_in_array(const float *x, float *y) { sum_columns<5>(x, y, 16, 0); } // proved, same value
__global__ void half_sums_in_array(const float *x, float *y) { sum_columns<5>(x, y, 8, 0); } // racy
__global__ void next_in_array(const float *x, float *y) { sum_columns<5>(x, y, 16, 1); }     // racy
__global__ void unset_in_array(const float *x, float *y, unsigned set, unsigned read) {      // racy
  float sums[2];
  sums[set % 2] = __shfl_sync(full, x[T], 0);
  y[T / 32] = sums[read % 2];
}

__global__ void inline_barrier(int *x) { exchange(x, 32, [] { asm volatile("bar.sync 0;"); }); } // proved
__global__ void inline_lane(int *x) { // racy
  unsigned lane;
  asm("mov.u32 %0, %laneid;" : "=r"(lane));
  x[lane] = T;
}
__global__ void inline_store(int *x) { // racy
  asm volatile("st.global.u32 [%0 + 4], %1;" ::"l"(x + T), "r"(T));
  x[T] = 0;
}
__global__ void inline_predicate(int *x) { // proved
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %1, 3; @p st.global.u32 [%0], %1; }" ::"l"(x), "r"(T));
}
__global__ void inline_without_comma(int *x) { // racy
  asm volatile("st.global.u32 [%0], %1;" ::"l"(x) "r"(T));
}
__global__ void inline_named_register(int *x) { // proved
  asm volatile("{ .reg .pred %p; setp.eq.u32 %p, %1, 3; @%p st.global.u32 [%0], %1; }" ::"l"(x), "r"(T));
#pragma unroll
  x[1 + T] = 0;
}
__global__ void inline_shared(int *x) { // proved
  __shared__ int s[64];
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(s));
  asm volatile("st.shared.u32 [%0], %1;" ::"r"(address + 4 * T), "r"(T));
  x[T] = s[T];
}

// What is not followed costs only its own kernel.
__device__ int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
__device__ void elsewhere(int *x);
__global__ void recursive(int *x) { x[T] = factorial(x[T]); }               // unproved: recursion
__global__ void external(int *x) { elsewhere(x); }                          // unproved: elsewhere
__global__ void indirect(void (*function)()) { function(); }                // unproved: function pointer
__global__ void partial() { asm volatile("bar.sync 1, 32;"); }              // unproved: 'bar.sync'
__global__ void two_barriers() { asm volatile("bar.sync %0;" ::"r"(T / 32)); } // unproved: 'bar.sync'
__global__ void jumps() { asm volatile("{ again: bra again; }"); }          // unproved: inline PTX
