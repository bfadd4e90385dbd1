// The library is inside the proof, and only what is named unsafe is left out.
// RUN: %verify -Xclang -verify-ignore-unexpected=note %s
#include <kc/kc.h>

#include <cstdio>

using kc::Order, kc::Scope;
using Out = kc::DisjointSlice<int>;

[[kc::kernel]] void excused(kc::Slice<int> key, Out out) {
  int &element = out.unsafe_at(key[kc::index_1d()]);
  element += out.unsafe_data()[key[0]];
}

[[kc::kernel]] void only_sometimes_excused(kc::Slice<int> key, Out out) {
  (key[0] > 0 ? out.unsafe_at(0) : out[0]) = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel]] void volatile_is_no_excuse(Out out) {
  volatile int &element = out[0];
  element = __atomic_fetch_add(&element, 1, __ATOMIC_RELAXED); // expected-error {{[kc-race]}}
}

[[kc::kernel]] void narrow_scope(kc::AtomicSlice<int> out) {
  out[0].fetch_add(1, Order::relaxed, Scope::block); // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void fence_is_no_barrier(Out out) {
  kc::DynamicShared<int> s;
  const int t = kc::thread_idx().x;
  s[t] = t; // expected-error {{[kc-race]}}
  kc::fence();
  std::printf("%d\n", t);
  out[kc::index_1d()] = s[t ^ 1];
}

[[kc::kernel, kc::block(64)]] void overlapping_vectors(kc::DisjointSlice<float> out) {
  kc::store_vec(out, kc::f32x4::splat(1), 3 * kc::index_1d()); // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void some_groups(Out out) {
  if (kc::thread_idx().x < 8)
    out[kc::index_1d()] = kc::warp::Group<8>::sum(1);
}

[[kc::kernel, kc::block(64)]] void part_of_a_group(Out out) {
  if (kc::thread_idx().x < 12)
    out[kc::index_1d()] = kc::warp::Group<8>::sum(1); // expected-error {{[kc-divergence]}}
}

[[kc::kernel, kc::block(64)]] void one_warp(Out out) {
  if (kc::thread_idx().x < 32)
    out[kc::index_1d()] = kc::block_sum(1); // expected-error {{[kc-divergence]}}
}

[[kc::kernel, kc::block(64)]] void assembly_is_unknown(Out out) {
  out[kc::unsafe_ptx<int>("mov.u32 %0, 0;")] = 1; // expected-error-re {{[kc-{{race|unproved}}]}}
}

// A reduction is the same in every thread, so it may decide whether a barrier is reached.
[[kc::kernel, kc::block(64)]] void uniform(Out out) {
  int v = out[kc::index_1d()];
  while (kc::block_max(v) > 0)
    v /= 2;
  if (kc::warp::any(v < 0))
    v = kc::warp::shuffle(v, 0);
  if (kc::warp::shuffle(v, 3) > 0)
    kc::warp::sync();
  out[kc::index_1d()] = v;
}
