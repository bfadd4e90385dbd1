// Adds two vectors, with a thread for each element.
#include <kc/kc.h>

#include <cstdio>
#include <vector>

[[kc::kernel, kc::block(256)]]
void vecadd(kc::Slice<float> a, kc::Slice<float> b, kc::DisjointSlice<float> c) {
  auto i = kc::index_1d();
  if (float *out = c.get_mut(i))
    *out = a[i] + b[i];
}

int main() {
  const int n = 1024;
  std::vector<float> host_a(n), host_b(n);
  for (int i = 0; i < n; ++i) {
    host_a[i] = 0.5f * i;
    host_b[i] = 1.0f / (i + 1);
  }

  kc::Stream stream = kc::Device::open().new_stream();
  auto a = stream.upload(host_a), b = stream.upload(host_b);
  auto c = stream.zeros<float>(n);
  stream.launch<vecadd>(kc::cover(n), a, b, c);
  const std::vector<float> sum = stream.download(c);

  for (int i = 0; i < n; ++i) {
    if (sum[i] != host_a[i] + host_b[i]) {
      std::printf("FAILED: element %d is %g\n", i, sum[i]);
      return 1;
    }
  }
  std::printf("PASSED: all %d elements correct\n", n);
}
