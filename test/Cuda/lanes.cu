// Threads that exit, lanes that are absent, and lanes that meet at different calls.
// RUN: %verdicts %s
// clang-format off
#define T threadIdx.x
#define ALL 0xffffffffU
#define KERNEL(name) __global__ void name(int *x, int n)
#define SHARED __shared__ int s[64]

KERNEL(idle_exit) { SHARED; if (T >= n) return; s[T] = 1; __syncthreads(); x[T] = s[0]; }              // proved
KERNEL(write_and_exit) { SHARED; s[T] = 1; if (T >= 40) return; __syncthreads(); x[T] = s[63 - T]; }   // racy
KERNEL(barrier_before_exit) { SHARED; s[T] = 1; __syncthreads(); if (T >= 40) return; __syncthreads(); x[T] = s[63 - T]; } // proved
KERNEL(read_and_exit) { SHARED; if (T >= 40) { x[T] = s[0]; return; } __syncthreads(); s[T] = 1; }     // racy
KERNEL(exit_before_warp) { SHARED; s[T] = 1; if (T % 32 >= 16) return; __syncwarp(); x[T] = s[T + 16]; } // racy
KERNEL(no_exit) { if (T < 40) __syncthreads(); __syncthreads(); x[T] = 1; }                            // divergent
KERNEL(leaves_loop) { for (int i = T; i < n; i += 64) { x[i] = 1; __syncthreads(); } }                 // proved
KERNEL(leaves_loop_for_barrier) { for (int i = T; i < n; i += 64) __syncthreads(); __syncthreads(); }  // divergent
KERNEL(leaves_loop_to_read) {                                                                          // divergent
  SHARED;
  for (int i = T; i < n; i += 64) {
    __syncthreads();
    s[T] = i;
    __syncthreads();
  }
  x[T] = s[0];
}

#define BOTH_ARMS(first, second) SHARED; if (T % 2) { s[T] = 1; first; } else { s[T] = 2; second; } x[T] = s[T ^ 1]; __syncthreads()
KERNEL(meet_in_arms) { BOTH_ARMS(__syncwarp(), __syncwarp()); }                                        // proved
KERNEL(one_arm) { BOTH_ARMS(__syncwarp(), ); }                                                         // divergent
KERNEL(two_block_barriers) { BOTH_ARMS(__syncthreads(), __syncthreads()); }                            // divergent
KERNEL(shuffle_in_arms) { x[T] = T % 2 ? __shfl_xor_sync(ALL, n, 1) : __shfl_xor_sync(ALL, x[T], 3); } // proved
KERNEL(race_after_arms) { SHARED; if (T % 2) { __syncwarp(); s[T] = 1; } else { __syncwarp(); x[T] = s[T ^ 1]; } } // racy

KERNEL(outside_own_mask) { x[T] = __shfl_xor_sync(0xffU, x[T], 1); }                                   // divergent: its own lane
KERNEL(inside_own_mask) { if (T % 32 < 8) x[T] = __shfl_xor_sync(0xffU, x[T], 1); }                    // proved
KERNEL(outside_own_vote) { x[T] = __shfl_sync(__ballot_sync(ALL, T < n), x[T], 0); }                   // divergent: its own lane
template <int Lanes, int First> __device__ void sum_down(int *x) {
  if (T % 32 >= Lanes)
    return;
  int sum = x[T];
  for (int distance = First; distance > 0; distance /= 2)
    sum += __shfl_down_sync((1U << Lanes) - 1, sum, distance);
  if (T % 32 == 0)
    x[T] = sum;
}
KERNEL(absent_lanes_dropped) { sum_down<16, 8>(x); }                                                   // proved
KERNEL(absent_lanes_added) { sum_down<20, 16>(x); }                                                    // divergent: undefined
KERNEL(short_warp) { x[T] += __shfl_xor_sync(ALL, x[T], 8); }                                          // divergent: undefined
KERNEL(short_warp_guarded) { const int other = __shfl_xor_sync(ALL, x[T], 8); if ((T ^ 8) < 40) x[T] += other; } // proved

KERNEL(active_leader) { if (T % 32 == __ffs(__activemask()) - 1) x[T / 32] += 1; }                     // racy
#define COMPACT(when, below) SHARED; const unsigned kept = __ballot_sync(ALL, x[T] > 0); if (when) s[T / 32 * 32 + __popc(kept & (below))] = T
#define BELOW (1U << T % 32) - 1
KERNEL(ranks) { COMPACT(x[T] > 0, BELOW); }                                                            // proved
KERNEL(ranks_in_one_warp) { COMPACT(x[T] > 0, BELOW); }                                                // proved
KERNEL(ranks_of_all) { COMPACT(true, BELOW); }                                                         // unproved
KERNEL(ranks_of_others) { COMPACT(x[T] < 0, BELOW); }                                                  // unproved
KERNEL(one_rank) { COMPACT(x[T] > 0, 0xffff); }                                                        // unproved
#define VOTE(index) SHARED; s[T] = x[T]; __syncthreads(); if (__any_sync(ALL, s[index])) __syncthreads(); __syncthreads()
KERNEL(same_vote) { VOTE(T % 32); }                                                                    // proved
KERNEL(own_vote) { VOTE(T); }                                                                          // divergent

template <auto... Kernel> void launch(int threads, int *x, int n) { (Kernel<<<1, threads>>>(x, n), ...); }
void run(int *x, int n) {
  launch<idle_exit, write_and_exit, barrier_before_exit, read_and_exit, exit_before_warp, no_exit, leaves_loop,
         leaves_loop_for_barrier, leaves_loop_to_read, meet_in_arms, one_arm, two_block_barriers, shuffle_in_arms,
         race_after_arms, outside_own_mask, inside_own_mask, outside_own_vote, absent_lanes_dropped,
         absent_lanes_added, active_leader, ranks, ranks_of_all, ranks_of_others, one_rank, same_vote,
         own_vote>(64, x, n);
  launch<ranks_in_one_warp>(32, x, n);
  launch<short_warp, short_warp_guarded>(40, x, n);
}

// Two lanes of the first warp add up the warps' sums.
template <int Start> __device__ void gather_warps(int *x) {
  const unsigned mask = __ballot_sync(ALL, T < 2);
  if (T >= 2)
    return;
  int sum = x[T + 1];
  for (int step = Start; step > 0; step /= 2)
    sum += __shfl_down_sync(mask, sum, step);
  if (T == 0)
    x[0] = sum;
}
KERNEL(gathers_present) { gather_warps<1>(x); } // proved
KERNEL(gathers_absent) { gather_warps<16>(x); } // divergent: undefined
void run_gathers(int *x) { gathers_present<<<1, 64>>>(x, 0), gathers_absent<<<1, 64>>>(x, 0); }
