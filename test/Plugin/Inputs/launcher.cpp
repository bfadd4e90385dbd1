// Launches the kernels of kernels.cpp, and one of its own. Many tests build it, so it includes
// little.
#include "kernels.h"

#include <kc/kc.h>

#include <cstdio>

[[kc::kernel, kc::block(64)]] static void count(kc::DisjointSlice<int> out) {
  auto i = kc::index_1d();
  if (int *element = out.get_mut(i))
    *element = static_cast<int>(i);
}

int main() {
  const int n = 192;
  kc::Stream stream = kc::Device::open().new_stream();
  auto a = stream.zeros<int>(n), b = stream.zeros<int>(n);
  stream.launch<count>(kc::cover(n), a);
  stream.launch<scale>(kc::cover(n), a, 3, b);
  stream.launch<reverse>(kc::cover(n), b, a);
  stream.launch<add<int>>(kc::cover(n), 5, a);
  const auto result = stream.download(a);
  for (int i = 0; i < n; ++i) {
    if (result[i] != (i ^ 63) * 3 + 5) {
      std::printf("FAILED: element %d is %d\n", i, result[i]);
      return 1;
    }
  }
  std::puts("PASSED");
}
