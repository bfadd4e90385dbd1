// Every kernel gets a verdict within one budget of work.
// RUN: prlimit --as=4000000000 %verify -Xclang -verify-ignore-unexpected=note %s
#include <kc/kc.h>

using Out = kc::DisjointSlice<int>;

template <class T> [[kc::kernel, kc::block(256)]] void tree_sum(Out a, T half) {
  kc::require(kc::grid_dim().x == 1);
  const int t = kc::thread_idx().x;
  for (T stride = half; stride > 0; stride /= 2) {
    if (T(t) < stride)
      a[t] += a[t + stride];
    kc::sync_threads();
  }
}
template void tree_sum(Out, int);
template void tree_sum(Out, kc::Index);

template <int Depth> void nest(int n, auto body) {
  for (int i = 0; i < n; ++i) {
    if constexpr (Depth == 1)
      body();
    else
      nest<Depth - 1>(n, body);
  }
}

[[kc::kernel, kc::block(64)]] void deep(kc::Slice<int> in, Out out, int n) {
  int sum = 0, next = 0;
  nest<24>(n, [&] { sum += in[next++]; });
  out[kc::index_1d()] = sum;
}

[[kc::kernel, kc::block(64)]] void squares(Out out, kc::Index n) {
  auto twice = [](auto step) { return [=](kc::Index value) { return step(step(value)); }; };
  kc::require(twice(twice(twice(twice([](kc::Index value) { return value * value + 1; }))))(n) > 5);
  out[kc::index_1d()] = 1;
}

/// Each store has a stride of its own, so each pair of them is a question of its own.
template <int... Place> void store_all(Out out, kc::Index n, std::integer_sequence<int, Place...>) {
  const kc::Index i = kc::index_1d();
  for ([[maybe_unused]] const int store :
       {(out[(i * (Place + 1) + n / (Place + 1)) * int(sizeof...(Place)) + Place] = 1)...}) {
  }
}

// expected-error@+1 {{within the checker's budget of work [kc-unproved]}}
[[kc::kernel, kc::block(64)]] void too_many_questions(Out out, kc::Index n) {
  store_all(out, n, std::make_integer_sequence<int, 1500>());
}
