// Loops whose rounds are interleaved visit the same elements, in the same order.
// RUN: %run %s
// RUN: %kernelc build --emit=ptx -I%inputs %s -o - | FileCheck %s
#include "check.h"

#include <limits>

using kc::Index;

template <class Counter, class End> struct Loop {
  Counter first;
  End end;
  Counter step;

  /// Hashes the elements in order, and reads what the round before wrote.
  unsigned run(const auto &in, unsigned &last) const {
    unsigned hash = 0;
    for (Counter i = first; i < end; i += step) {
      hash = hash * 31 + last;
      last = in[in[i & 63] & 63];
    }
    return hash;
  }
};

template <class L>
[[kc::kernel, kc::block(1)]] void visit(L loop, kc::Slice<int> in,
                                        kc::DisjointSlice<unsigned, 2> out) {
  out(kc::index_1d(), 0) = loop.run(in, out(kc::index_1d(), 1));
}

[[kc::kernel, kc::block(1)]] void gather(kc::Slice<int> at, kc::DisjointSlice<int> sum) {
  for (Index i = 0; i < at.size(); ++i)
    sum[kc::index_1d()] += at[at[i]];
}

// Rows of different lengths take two rounds at a time, then one.
// CHECK-LABEL: .entry sum_row$dense
// CHECK-COUNT-3: fma.rn.f32
// CHECK-NOT: fma.rn.f32
// CHECK: .entry
extern "C" [[kc::kernel, kc::block(32)]] void
sum_row(kc::Slice<int> ends, kc::Slice<int> at, kc::Slice<float> x, kc::DisjointSlice<float> sums) {
  float sum = 0;
  for (int i = ends[kc::index_1d()], end = ends[kc::index_1d() + 1]; i < end; i += 8)
    sum += x[i] * x[at[i]];
  sums[kc::index_1d()] = sum;
}

template <class Counter, class End> void test_loops(kc::Stream &stream) {
  using Limits = std::numeric_limits<Counter>;
  std::vector<Loop<Counter, End>> loops;
  for (Counter trips = 0; trips < 36; ++trips) {
    loops.push_back({3, End(3 + 5 * trips), 5});
    loops.push_back({Limits::min(), End(Limits::min() + trips), 1});
    loops.push_back({Limits::max() - 3 * trips, Limits::max(), 3});
  }
  loops.push_back({9, 2, 1});
  loops.push_back({1, Limits::max() / 2, Limits::max() / 5});

  const auto in = test::random<int>(64);
  const auto on_device = stream.upload(in);
  for (const auto &loop : loops) {
    auto out = stream.zeros<unsigned>(1, 2);
    stream.launch<visit<Loop<Counter, End>>>(kc::Grid{1}, loop, on_device, out);
    unsigned last = 0;
    const unsigned hash = loop.run(in, last);
    test::check_equal(stream.download(out), {hash, last});
  }
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  test_loops<int, int>(stream);
  test_loops<unsigned, unsigned>(stream);
  test_loops<int, Index>(stream);
  test_loops<Index, Index>(stream);

  std::vector<int> at(21, 2);
  auto sum = stream.zeros<int>(1);
  stream.launch<gather>(kc::Grid{1}, stream.upload(at), sum);
  test::check_equal(stream.download(sum)[0], 42);
  at[13] = 1 << 30;
  test::check_throws(kc::Errc::bounds, "1073741824", [&] {
    stream.launch<gather>(kc::Grid{1}, stream.upload(at), sum);
    stream.sync();
  });
  return test::finish();
}
