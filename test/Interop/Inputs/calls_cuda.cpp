// A kernel that calls functions.cu.
#include "check.h"
#include "functions.h"

#include <kc/kc.h>
#include <kc/unsafe.h>

#include <cmath>

struct Result {
  Small small;
  Point point;
  Large large;
  float norm, total;
};

[[kc::kernel, kc::block(64)]] void call_all(kc::Slice<float> x, kc::DisjointSlice<Result> out,
                                            kc::DisjointSlice<int> odd) {
  kc::require(kc::grid_dim().x <= 1000);
  const int i = global_thread();
  const auto own = static_cast<float>(i);
  out[i] = {swapped({static_cast<short>(i), 7}), scaled({1, 2, own}, 2),
            reversed({{1, 2, 3, 4, own}}, -1), norm_of(&x[0], 2), block_total(own)};
  count_odd(&odd[kc::block_idx().x], i);
}

[[kc::kernel, kc::block(32)]] void call_unsafely(kc::DisjointSlice<unsigned> out) {
  out[kc::index_1d()] = kc::unsafe_call<first_lane_with>(kc::thread_idx().x / 4);
}

int main() {
  kc::Device device = kc::Device::open();
  kc::Stream stream = device.new_stream();
  auto out = stream.allocate<Result>(128);
  auto odd = stream.zeros<int>(2);
  stream.launch<call_all>(kc::Grid{2}, stream.upload(std::vector<float>{3, 4}), out, odd);
  const Result result = stream.download(out)[70];
  test::check(result.small.low == 7 && result.small.high == 70, "a struct in one register");
  test::check(result.point.x == 2 && result.point.y == 4 && result.point.z == 140,
              "a struct in two");
  test::check(result.large.weights[0] == 69 && result.large.weights[4] == 0, "a struct in memory");
  test::check(std::abs(result.norm - 5) < 1e-5F, "a pointer and the math library");
  test::check(result.total == 32 * (64 + 127), "shuffles and shared memory");
  test::check(stream.download(odd) == std::vector{32, 32}, "atomics");
  if (device.is_gpu()) {
    auto lanes = stream.zeros<unsigned>(32);
    stream.launch<call_unsafely>(kc::Grid{1}, lanes);
    test::check(stream.download(lanes)[14] == 12, "a call of native code");
  }
  return test::finish();
}
