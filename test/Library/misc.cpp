// Fast math, unroll hints, printf and inline PTX.
// RUN: %run %s | FileCheck %s
#include "check.h"

#include <algorithm>
#include <numeric>

[[kc::kernel, kc::block(64)]] void approximate(kc::Slice<float> in,
                                               kc::DisjointSlice<float, 2> out) {
  namespace fast = kc::fast;
  const kc::Index i = kc::index_1d();
  const float x = in[i];
  kc::store_vec(out,
                kc::Vec<float, 13>{fast::exp(x), fast::exp2(x), fast::log(x), fast::log2(x),
                                   fast::sin(x), fast::cos(x), fast::tan(x), fast::tanh(x),
                                   fast::sqrt(x), fast::rsqrt(x), fast::reciprocal(x),
                                   fast::divide(3, x), fast::pow(x, 2.5F)},
                i, 0);
}

[[kc::kernel, kc::block(1)]] void unrolled(int n, kc::DisjointSlice<int> out) {
  int sum = 0;
#pragma unroll 4
  for (int i = 0; i < n; ++i) {
#pragma unroll
    for (int j = 64; j > 0; j /= 2)
      sum += i * j;
#pragma nounroll
    for (int j = 0; j < 3; ++j)
      sum += j;
  }
  out[kc::index_1d()] = sum;
}

[[kc::kernel, kc::block(4)]] void speak(kc::Slice<float> x) {
  // CHECK: 2 of 64: 00000.25 even ff -1 z   7 100%
  // CHECK-NEXT: bare
  if (const kc::Index i = kc::index_1d(); i == 2) {
    std::printf("%ld of %zu: %08.2f %s %hhx %hd %c %3d 100%%\n", i, std::size_t(x.size()),
                x[0] * 0 + 0.25F, x.size() % 2 == 0 ? "even" : "odd", -1, 65535, 'z', 7);
    std::printf("bare\n");
  }
}

[[kc::kernel, kc::block(32)]] void assembly(kc::DisjointSlice<int> out) {
  const int lane = kc::unsafe_ptx<int>("mov.u32 %0, %%laneid;");
  const auto halves = kc::unsafe_ptx<int, 75, 2>("mov.b64 {%0, %1}, %2;", (5LL << 32) + lane);
  const float half = kc::unsafe_ptx<float>("mul.f32 %0, %1, 0.5;", 10.0F);
  kc::unsafe_ptx("st.u32 [%0], %1;", kc::unsafe_address(&out[kc::index_1d()]),
                 halves[0] + halves[1] - int(half));
}

// Each block fetches its 32 numbers, and writes out those of its neighbour.
[[kc::kernel, kc::block(32)]] void hopper(kc::Slice<int> in, kc::DisjointSlice<int> out) {
  const kc::unsafe::Cluster<2> cluster;
  kc::Shared<int, 32> mine, theirs;
  kc::Shared<std::uint64_t, 1> state;
  const kc::unsafe::Mbarrier arrived(state[0]);
  const int t = kc::thread_idx().x;
  const kc::Index first = 32 * kc::block_idx().x;
  if (t == 0) {
    arrived.init(1);
    arrived.arrive_and_expect(128);
    kc::unsafe::tma::load(&mine[0], &in[first], 128, arrived);
  }
  kc::sync_threads();
  arrived.wait(0);
  cluster.sync();
  theirs[t] = cluster.load(mine[t], cluster.rank() ^ 1);
  kc::unsafe::tma::fence();
  cluster.sync();
  if (t == 0) {
    kc::unsafe::tma::store(&out[first], &theirs[0], 128);
    kc::unsafe::tma::wait_for_stores();
  }
}

int main() {
  const kc::Device device = kc::Device::open();
  kc::Stream stream = device.new_stream();
  const auto in = test::random(64, 0.1, 1.2);
  std::vector<double> want;
  for (const double x : in)
    want.insert(want.end(), {std::exp(x), std::exp2(x), std::log(x), std::log2(x), std::sin(x),
                             std::cos(x), std::tan(x), std::tanh(x), std::sqrt(x), 1 / std::sqrt(x),
                             1 / x, 3 / x, std::pow(x, 2.5)});
  auto results = stream.zeros<float>(64, 13);
  stream.launch<approximate>(kc::Grid{1}, stream.upload(in), results);
  test::check_near(stream.download(results), want, 1e-3);

  auto out = stream.zeros<int>(64);
  stream.launch<unrolled>(kc::Grid{1}, 7, out);
  test::check_equal(stream.download(out)[0], 21 * 127 + 7 * 3);

  stream.launch<speak>(kc::Grid{1}, stream.upload(in));
  stream.sync();

  std::vector<int> counting(64);
  std::iota(counting.begin(), counting.end(), 0);
  const auto run_assembly = [&] { stream.launch<assembly>(kc::Grid{1}, out); };
  const auto run_hopper = [&] { stream.launch<hopper>(kc::Grid{2}, stream.upload(counting), out); };
  if (device.is_gpu()) {
    run_assembly();
    test::check_equal(stream.download(out.slice(0, 32)),
                      std::vector(counting.begin(), counting.begin() + 32));
  } else {
    test::check_throws(kc::Errc::device, "'assembly' has inline PTX", run_assembly);
  }
  if (device.properties().arch == 90) {
    run_hopper();
    std::rotate(counting.begin(), counting.begin() + 32, counting.end());
    test::check_equal(stream.download(out), counting);
  } else {
    test::check_throws(kc::Errc::device, "'hopper' has inline PTX", run_hopper);
  }
  return test::finish();
}
