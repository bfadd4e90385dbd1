// Copies overlap with kernels on two streams, and no event is needed to order them.
#include <kc/kc.h>

#include <algorithm>
#include <cstdio>

[[kc::kernel, kc::block(256)]] void add_to(kc::Slice<int> batch, kc::DisjointSlice<int> total) {
  auto i = kc::index_1d();
  if (int *sum = total.get_mut(i))
    *sum += batch[i];
}

int main() {
  const kc::Index n = 1 << 16;
  kc::Device device = kc::Device::open();
  kc::Stream copies = device.new_stream(), kernels = device.new_stream();
  kc::Pinned<int> staging(device, n);
  auto total = kernels.zeros<int>(n);

  for (int round = 1; round <= 10; ++round) {
    std::ranges::fill(staging.write(), round); // Waits for the last upload, but not for its kernel.
    auto batch = copies.upload(staging);
    kernels.launch<add_to>(kc::cover(n), batch, total);
  } // The memory of `batch` lasts until its kernel is done.

  const bool right = kernels.download(total) == std::vector<int>(n, 55);
  std::puts(right ? "PASSED" : "FAILED");
  return right ? 0 : 1;
}
