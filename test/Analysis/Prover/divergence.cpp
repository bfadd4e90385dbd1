// RUN: %verify -ferror-limit=0 -Xclang -verify-ignore-unexpected=note %s
#include <kc/kc.h>

using In = kc::Slice<float>;
using Out = kc::DisjointSlice<float>;

inline int thread() { return kc::thread_idx().x; }

[[kc::kernel, kc::block(64)]] void half_the_block() {
  if (thread() < 32) {
    kc::sync_threads(); // expected-error {{thread 0 does, and thread 32 does not [kc-divergence]}}
    kc::sync_threads();
  }
}

[[kc::kernel, kc::block(64)]] void a_barrier_on_each_side(Out y) {
  if (thread() % 2) {
    kc::sync_threads(); // expected-error {{[kc-divergence]}}
    y[kc::index_1d()] = 1;
  } else {
    kc::sync_threads();
  }
}

[[kc::kernel, kc::block(64)]] void unequal_trips(int n) {
  for (int i = thread(); i < n; i += 64)
    kc::sync_threads(); // expected-error {{[kc-divergence]}}
}

[[kc::kernel, kc::block(64)]] void equal_trips() {
  for (int i = thread(); i < 256; i += 64)
    kc::sync_threads();
}

[[kc::kernel, kc::block(64)]] void idle_threads_leave() {
  for (int half = 32; half > thread(); half /= 2)
    kc::sync_threads(); // expected-error {{[kc-divergence]}}
}

[[kc::kernel, kc::block(64)]] void leaves_on_its_own_data(In x) {
  for (int k = 0; k < 100; ++k) {
    kc::sync_threads(); // expected-error {{[kc-divergence]}}
    if (x[kc::index_1d()] < k)
      break;
  }
}

[[kc::kernel, kc::block(64)]] void becomes_unequal(int n) {
  int limit = n;
  for (int k = 0; k < limit; ++k) {
    kc::sync_threads(); // expected-error {{[kc-}}
    if (k == 500)
      limit = limit * 3 + thread();
  }
}

[[kc::kernel, kc::block(64)]] void a_flag_that_nothing_writes(kc::AtomicSlice<int> flag) {
  if (flag[0].load())
    kc::sync_threads();
}

[[kc::kernel, kc::block(64)]] void a_flag_that_may_change(kc::AtomicSlice<int> flag) {
  flag[0].fetch_add(1);
  if (flag[0].load())
    kc::sync_threads(); // expected-error {{every thread of the block reaches this barrier}}
}

[[kc::kernel, kc::block(64)]] void half_a_warp(Out y) {
  if (thread() < 48)
    y[kc::index_1d()] = kc::warp::sum(1.0f); // expected-error {{of the warp}}
}

[[kc::kernel, kc::block(16, 16)]] void a_row_is_not_a_warp(kc::DisjointSlice<float, 2> y) {
  if (kc::thread_idx().y == 0)
    kc::warp::sync(); // expected-error {{[kc-divergence]}}
}

[[kc::kernel, kc::block(16, 16)]] void two_rows_are(kc::DisjointSlice<float, 2> y) {
  if (kc::thread_idx().y < 2)
    kc::warp::sync();
}

[[kc::kernel, kc::block(64)]] void a_vote_is_not_block_wide(In x) {
  if (kc::warp::any(x[kc::index_1d()] > 0))
    kc::sync_threads(); // expected-error {{[kc-divergence]}}
}

[[kc::kernel, kc::block(64)]] void a_partial_sum_is_not_uniform(In x) {
  if (kc::warp::Group<16>::sum(x[kc::index_1d()]) > 0)
    kc::warp::sync(); // expected-error {{[kc-divergence]}}
}
