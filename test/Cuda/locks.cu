// A spin lock orders what lies between a fence after taking it and a fence before giving it up.
// RUN: %verdicts %s --block=64 --grid=4
// clang-format off
#include <cuda/atomic>
#define KERNEL(name) __global__ void name(int *locks, int *x)
#define TAKE(at) while (atomicCAS(&locks[at], 0, 1) != 0) {}
#define GIVE(at) atomicExch(&locks[at], 0)
#define FENCE __threadfence()
#define BIN (threadIdx.x % 4)

KERNEL(spins) { TAKE(0); FENCE; x[0] += 1; FENCE; GIVE(0); }                                  // proved
KERNEL(by_bin) { TAKE(BIN); FENCE; x[BIN] += 1; FENCE; GIVE(BIN); }                           // proved
KERNEL(retries) {                                                                             // proved
  for (bool done = false; !done;)
    if (atomicExch(locks, 1) == 0) { FENCE; x[0] += 1; FENCE; GIVE(0); done = true; }
}
KERNEL(wrong_lock) { TAKE(BIN); FENCE; x[0] += 1; FENCE; GIVE(BIN); }                         // unproved
KERNEL(no_acquire) { TAKE(0); x[0] += 1; FENCE; GIVE(0); }                                    // unproved
KERNEL(no_release) { TAKE(0); FENCE; x[0] += 1; GIVE(0); }                                    // racy
KERNEL(block_fences) { TAKE(0); __threadfence_block(); x[0] += 1; __threadfence_block(); GIVE(0); } // racy
KERNEL(after_giving_up) { TAKE(0); FENCE; GIVE(0); x[0] += 1; }                               // racy
KERNEL(gives_up_twice) { TAKE(0); FENCE; x[0] += 1; FENCE; GIVE(0); GIVE(0); }                // unproved
KERNEL(gives_up_another) { TAKE(BIN); FENCE; x[BIN] += 1; FENCE; GIVE(3 - BIN); }             // unproved
KERNEL(one_winner) { if (atomicCAS(locks, 0, 1) == 0) x[0] = threadIdx.x; }                   // proved
KERNEL(by_orders) {                                                                           // proved
  cuda::atomic_ref<int, cuda::thread_scope_device> lock(*locks);
  while (lock.exchange(1, cuda::memory_order_acquire) != 0) {}
  x[0] += 1;
  lock.store(0, cuda::memory_order_release);
}
