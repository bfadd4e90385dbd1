// The notes that lead from an error to its cause, and kernels confused with functions.
// RUN: %verify %s
#include <kc/kc.h>

using Tensor = kc::Tensor<float>;

[[kc::kernel]] void copy(kc::Slice<float> in,            // expected-note {{'copy' reads 'in'}}
                         kc::DisjointSlice<float> out) { // expected-note {{'copy' writes 'out'}}
}

void inner(kc::Stream &s, const Tensor &from, Tensor &to) {
  s.launch<copy>(kc::cover(8), from, to); // expected-note {{'inner' launches 'copy' here}}
  // expected-note@-1 {{'inner' uses it here}}
}
void outer(kc::Stream &s, const Tensor &from, Tensor &to) {
  inner(s, from, to); // expected-note {{'outer' calls 'inner' here}}
}
void consume(Tensor &t) {
  Tensor taken = std::move(t); // expected-note {{the move is here}}
}

void chains(kc::Stream &s, Tensor &total, Tensor &other) {
  const Tensor &previous = total;
  outer(s, previous, total); // expected-error {{the output 'total' overlaps 'previous' [kc-alias]}}
  consume(other);            // expected-note {{it was given away in this call}}
  inner(s, other, total);    // expected-error {{'other' is used after it was given away}}
}

void loop(kc::Stream &s, Tensor &t) {
  for (int i = 0; i < 2; ++i) {
    s.fill(t, 0);                // expected-error {{'t' is used after it was given away}}
    Tensor taken = std::move(t); // expected-note {{it was given away here, in an earlier pass}}
  }
}

template <class T> void eachType(kc::Stream &s, kc::Tensor<T> t) {
  auto taken = std::move(t); // expected-note {{it was given away here}}
  s.download(t);             // expected-error {{kc-moved}}
}
template void eachType(kc::Stream &, kc::Tensor<int>);
template void eachType(kc::Stream &, kc::Tensor<float>);

void plain(kc::DisjointSlice<float> out) {} // expected-note 3 {{defined without [[kc::kernel]]}}
void elsewhere(kc::DisjointSlice<float> out);

void confusions(kc::Stream &s, Tensor &a, Tensor &b) {
  // expected-error@+1 {{host code cannot call the kernel 'copy'; write 'stream.launch<copy>(...)'}}
  copy(a, b);
  // expected-error@+1 {{'plain' is not a kernel, so it cannot be launched}}
  s.launch<plain>(kc::cover(8), a);
  s.launch<KC_DEDUCE(plain)>(kc::cover(8), a);  // expected-error {{'plain' is not a kernel}}
  kc::prepare<plain>(s.device(), kc::cover(8)); // expected-error {{'plain' is not a kernel}}
  s.launch<elsewhere>(kc::cover(8), a);
  using Result = decltype(copy(a, b));
}
