// Locks, the last block and copies, where the order rests on more than the two accesses.
// RUN: %verify -Xclang -verify-ignore-unexpected=note -ferror-limit=0 %s
#include <kc/device.h>

using enum kc::Order;
using Out = kc::DisjointSlice<int>;

template <kc::Order Take, kc::Order Give> void pass_through(kc::AtomicSlice<int> lock) {
  while (lock[0].exchange(1, Take) != 0) {
  }
  lock[0].store(0, Give);
}

#define WITH_BYSTANDERS(name, take, give)                                                          \
  [[kc::kernel, kc::block(64)]] void name(kc::AtomicSlice<int> lock, Out out) {                    \
    if (kc::thread_idx().x % 2 == 0)                                                               \
      return pass_through<take, give>(lock);                                                       \
    while (lock[0].exchange(1, acquire) != 0) {                                                    \
    }                                                                                              \
    ++out[0];                                                                                      \
    lock[0].store(0, release);                                                                     \
  }
WITH_BYSTANDERS(hands_on, acquire, release)
WITH_BYSTANDERS(does_not_acquire, relaxed, release) // expected-error {{[kc-unproved]}}
WITH_BYSTANDERS(does_not_release, acquire, relaxed) // expected-error {{[kc-unproved]}}

bool is_last(Out parts, kc::ZeroedSlice<int> drawn) {
  bool last = false;
  if (kc::thread_idx().x == 0) {
    parts[kc::block_idx().x] = 1;
    last = drawn[0].fetch_add(1, release) == kc::grid_dim().x - 1;
  }
  return kc::block_broadcast(last);
}

[[kc::kernel, kc::block(64)]] void fence_then_barrier(Out parts, kc::ZeroedSlice<int> drawn,
                                                      Out out) {
  if (is_last(parts, drawn)) {
    kc::fence();
    kc::sync_threads();
    out[kc::index_1d()] = parts[kc::thread_idx().x];
  }
}

[[kc::kernel, kc::block(128)]] void double_buffer(kc::Slice<int> in, Out out, int n) {
  kc::Shared<int, 2, 128> stages;
  const int t = kc::thread_idx().x;
  kc::copy_async<1>(stages(0, t), in, t);
  kc::commit_copies();
  int sum = 0;
  for (int i = 0; i < n; ++i) {
    if (i + 1 < n) {
      kc::copy_async<1>(stages((i + 1) % 2, t), in, (i + 1) * 128 + t);
      kc::commit_copies();
      kc::wait_copies<1>();
    } else {
      kc::wait_copies<0>();
    }
    kc::sync_threads();
    sum += stages(i % 2, 127 - t);
    kc::sync_threads();
  }
  out[kc::index_1d()] = sum;
}
