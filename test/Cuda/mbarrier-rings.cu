// Mbarriers that are used in turn order an item's producers before those that wait for it.
// RUN: %verdicts %s --block=64 --grid=1
// clang-format off
#include <cuda/barrier>
#include "Inputs/mbarriers.cuh"
using Barrier = cuda::barrier<cuda::thread_scope_block>;

template <bool Syncs, int Skew> __device__ float double_buffer(const float *in, int n) {
  __shared__ float s[2][64];
  __shared__ Barrier bar[2];
  if (T < 2) init(&bar[T], 64);
  __syncthreads();
  float sum = 0;
  cuda::memcpy_async(&s[0][T], in + T, sizeof(float), bar[0]);
  for (int k = 0; k < n; ++k) {
    if (k + 1 < n) cuda::memcpy_async(&s[(k + 1) % 2][T], in + (k + 1) * 64 + T, sizeof(float), bar[(k + 1) % 2]);
    bar[(k + Skew) % 2].arrive_and_wait();
    sum += s[k % 2][63 - T];
    if (Syncs) __syncthreads();
  }
  return sum;
}
KERNEL(two_barriers, double_buffer<true, 0>)      // proved
KERNEL(refills_too_soon, double_buffer<false, 0>) // racy
KERNEL(wrong_barrier, double_buffer<true, 1>)     // unproved: in turn

template <bool Early> __device__ float ready_and_filled(const float *in, int n) {
  __shared__ float s[2][32];
  __shared__ Barrier bar[4];
  Barrier *ready = bar, *filled = bar + 2;
  if (T < 4) init(bar + T, 64);
  __syncthreads();
  float sum = 0;
  if (T < 32) {
    for (int k = 0; k < n; ++k) { ready[k % 2].arrive_and_wait(); s[k % 2][T] = in[k]; (void)filled[k % 2].arrive(); }
    return sum;
  }
  (void)ready[0].arrive();
  (void)ready[1].arrive();
  for (int k = 0; k < n; ++k) {
    filled[k % 2].arrive_and_wait();
    if (Early) (void)ready[k % 2].arrive();
    sum += s[k % 2][63 - T];
    if (!Early) (void)ready[k % 2].arrive();
  }
  return sum;
}
KERNEL(plain_stores, ready_and_filled<false>) // proved
KERNEL(ready_too_soon, ready_and_filled<true>) // racy

enum Fault { None, NoSync, StaleParity, ShortBytes, OddBytes, Unset, EarlyRelease, NoAcquire, FewConsumers };
template <Fault F> __device__ float one_loader(const float *in, int n) {
  alignas(16) __shared__ float s[3][64];
  __shared__ uint64_t full[3];
  if (T == 0) for (int i = 0; i < (F == Unset ? 2 : 3); ++i) set_up(full + i, 1);
  __syncthreads();
  if (T == 0) for (int i = 0; i < 3 && i < n; ++i) load(s[i], in + i * 64, full + i, F == ShortBytes ? 128 : F == OddBytes ? 264 : 256, F == OddBytes ? 264 : 256);
  float sum = 0;
  for (int k = 0; k < n; ++k) {
    wait(full + k % 3, F == StaleParity ? 0 : k / 3 & 1);
    sum += s[k % 3][63 - T];
    if (F != NoSync) __syncthreads();
    if (T == 0 && k + 3 < n) load(s[k % 3], in + (k + 3) * 64, full + k % 3);
  }
  return sum;
}
KERNEL(bulk_ring, one_loader<None>)           // proved
KERNEL(no_sync, one_loader<NoSync>)           // racy
KERNEL(stale_parity, one_loader<StaleParity>) // unproved: next phase
KERNEL(short_bytes, one_loader<ShortBytes>)   // unproved: the bytes
KERNEL(odd_bytes, one_loader<OddBytes>)       // unproved
KERNEL(unset, one_loader<Unset>)              // unproved: mbarrier

// How the producer gets through the first round.
enum Start { OtherParity, Skips, Released };
template <Start How, Fault F> __device__ float specialised(const float *in, int n) {
  alignas(16) __shared__ float s[5][64];
  __shared__ uint64_t full[5], empty[5];
  if (T == 0) for (int i = 0; i < 5; ++i) set_up(full + i, 1), set_up(empty + i, F == FewConsumers ? 1 : 32);
  __syncthreads();
  float sum = 0;
  int stage = 0, parity = 0;
  if (T == 0) {
    for (int k = 0; k < n; ++k) {
      if (F != NoAcquire && (How != Skips || k >= 5)) wait(empty + stage, parity ^ (How != Released));
      load(s[stage], in + k * 64, full + stage);
      if (++stage == 5) stage = 0, parity ^= 1;
    }
  } else if (T >= 32) {
    if (How == Released) for (int i = 0; i < 5; ++i) arrive(empty + i);
    for (int k = 0; k < n; ++k) {
      wait(full + stage, parity);
      if (F == EarlyRelease) arrive(empty + stage);
      sum += s[stage][63 - T];
      if (F != EarlyRelease) arrive(empty + stage);
      if (++stage == 5) stage = 0, parity ^= 1;
    }
  }
  return sum;
}
KERNEL(other_parity, specialised<OtherParity, None>)          // proved
KERNEL(skips, specialised<Skips, None>)                       // proved
KERNEL(released, specialised<Released, None>)                 // proved
KERNEL(early_release, specialised<OtherParity, EarlyRelease>) // racy
KERNEL(skips_and_early, specialised<Skips, EarlyRelease>)     // racy
KERNEL(no_acquire, specialised<OtherParity, NoAcquire>)       // unproved: previous phase
KERNEL(few_consumers, specialised<OtherParity, FewConsumers>) // unproved: count

template <bool ReadsFirst> __device__ float two_copies(const float *in, int) {
  alignas(16) __shared__ float s[2][64];
  __shared__ Barrier bar[2];
  if (T == 0) init(&bar[0], 64), init(&bar[1], 64);
  __syncthreads();
  auto start = [&](int i) {
    cuda::device::memcpy_async_tx(s[i], in, cuda::aligned_size_t<16>(256), bar[i]);
    cuda::device::barrier_expect_tx(bar[i], 256);
  };
  if (T == 0) start(0), start(1);
  bar[1].arrive_and_wait();
  const float value = s[ReadsFirst ? 0 : 1][T];
  bar[0].arrive_and_wait();
  return value;
}
KERNEL(own_barrier, two_copies<false>)  // proved
KERNEL(other_barrier, two_copies<true>) // racy

// The ring runs on from one tile to the next.
enum Filling { Stores, Restarts, Tracked, TrackedTooSoon, Untracked, WaitsForGroup };
template <Filling How> __device__ float tiles(const float *in, int n) {
  __shared__ float s[2][32];
  __shared__ uint64_t full[2], empty[2];
  if (T < 2) set_up(full + T, 32), set_up(empty + T, 32);
  __syncthreads();
  float sum = 0;
  for (int tile = 0, item = 0; tile < n; ++tile) {
    if (How == Restarts) item = 0;
    for (int k = 0; k < (How <= Restarts ? 6 : 1); ++k, ++item) {
      const int stage = item % 2, parity = item / 2 % 2;
      if (T >= 32) { wait(full + stage, parity); sum += s[stage][63 - T]; arrive(empty + stage); continue; }
      wait(empty + stage, parity ^ 1);
      if (How == TrackedTooSoon) track(full + stage);
      if (How <= Restarts) s[stage][T] = in[k]; else copy(&s[stage][T], in + k);
      if (How == Tracked) track(full + stage);
      if (How == WaitsForGroup) asm volatile("cp.async.wait_all;");
      arrive(full + stage);
    }
  }
  return sum;
}
KERNEL(runs_on, tiles<Stores>)                  // proved
KERNEL(restarts, tiles<Restarts>)               // unproved: next phase
KERNEL(tracked, tiles<Tracked>)                 // proved
KERNEL(tracked_too_soon, tiles<TrackedTooSoon>) // unproved: tracked by their own
KERNEL(untracked, tiles<Untracked>)             // racy
KERNEL(waits_for_group, tiles<WaitsForGroup>)   // unproved: does not follow an order
