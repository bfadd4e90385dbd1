#include "kernels.h"

[[kc::kernel, kc::block(64)]]
void scale(kc::Slice<int> in, int factor, kc::DisjointSlice<int> out) {
  auto i = kc::index_1d();
  if (int *element = out.get_mut(i))
    *element = in[i] * factor;
}

[[kc::kernel, kc::block(64)]] void reverse(kc::Slice<int> in, kc::DisjointSlice<int> out) {
  kc::Shared<int, 64> staged;
  const int thread = kc::thread_idx().x;
  staged[thread] = in[kc::index_1d()];
  kc::sync_threads();
  if (int *element = out.get_mut(kc::index_1d()))
    *element = staged[63 - thread];
}

template void add<int>(int, kc::DisjointSlice<int>);
