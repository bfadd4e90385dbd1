// Contracts that only a kernel's body shows to be wrong.
// RUN: %verify %s
// RUN: %kcc -fsyntax-only %s -DDOMAIN -Xclang -verify=domain

#include <kc/device.h>

// clang-format off
#ifdef DOMAIN
[[kc::kernel, kc::block(8, 8)]] void flat(kc::DisjointSlice<int> out) {
  out[kc::index_1d()] = 1; // domain-error {{'kc::index_1d' is not unique in 'flat', whose domain has 2 axes}}
}
#else
[[kc::kernel]] void thread(int n) {
  kc::require(kc::thread_idx().x < n); // expected-error {{this requirement depends on the thread's position}} expected-note {{it is read here}}
}
[[kc::kernel]] void contents(kc::Slice<int> in) {
  const int first = in[0]; // expected-note {{it is read here}}
  kc::require(first > 0);  // expected-error {{depends on the contents of 'in'}}
}
[[kc::kernel]] void reached(int n) {
  if (kc::block_idx().x > 0) // expected-note {{it is read here}}
    return;
  kc::require(n > 0); // expected-error {{whether this requirement is reached depends on the block's position}}
}
[[kc::kernel, kc::block(64)]] void never() {
  kc::require(kc::block_dim().x == 32); // expected-error {{is never met in 'never' [kc-contract]}}
}
#endif

[[kc::kernel, kc::block(1024)]] void overflowing_constants(int n) {
  int width = 65536;
  // expected-error@+1 {{these constants overflow, and a requirement depends on them}}
  kc::require(width * width <= n);
  // expected-error@+1 {{these constants overflow, and a requirement depends on them}}
  kc::require(kc::block_dim().x * (1 << 22) <= n);
}
