// A tile kernel may start while the launch before it runs, and still sees all that this one writes.
// RUN: %run %s
// RUN: %kernelc build -I%inputs --emit=ptx %s -o - | FileCheck %s
// RUN: %kernelc build -I%inputs --emit=ptx --arch=sm_80 %s -o - | not grep griddepcontrol
#include "check.h"

#include <kc/kc.h>

using kc::Index, kc::Slice, kc::TileOut;

// CHECK-LABEL: .entry _Z4slow{{.*}}$dense
// CHECK-NOT: {{ld|st}}.global
// CHECK: griddepcontrol.wait
// CHECK-NOT: {{ld.global.nc|st.global}}
// CHECK: ld.global
// CHECK-NOT: {{ld.global.nc|st.global}}
// CHECK: griddepcontrol.wait
// CHECK-NOT: ld.global
// CHECK: st.global
[[kc::tile_kernel]] void slow(TileOut<unsigned, 256> y, Slice<unsigned> x, int rounds) {
  auto values = kc::load<256>(x, kc::tile_count(0) - 1 - y.index(0));
  for (int round = 0; round < rounds; ++round)
    values = values * 3 + 1;
  y.store(values);
}

/// Its load of `gains` may go ahead of the wait.
[[kc::tile_kernel]] void scale(TileOut<unsigned, 256> y, Slice<unsigned> gains, Slice<unsigned> x) {
  const auto own = kc::load<256>(gains, y.index(0));
  y.store(own * kc::load<256>(x, y.index(0)));
}

// A form with TMA sets up its barriers first.
// CHECK-LABEL: .entry _Z7project{{.*}}$tma
// CHECK-NOT: cp.async.bulk.tensor
// CHECK: mbarrier.init
// CHECK-NOT: cp.async.bulk.tensor
// CHECK: griddepcontrol.wait
[[kc::tile_kernel]] void project(TileOut<float, 16, 64> y, Slice<kc::f16, 2> x,
                                 Slice<kc::f16, 2> w) {
  kc::Tile<float, 16, 64> sum;
  for (Index k = 0; k < kc::ceil_div(x.extent(1), 64); ++k)
    sum = kc::mma(kc::load<16, 64>(x, y.index(0), k),
                  kc::transpose(kc::load<64, 64>(w, y.index(1), k)), sum);
  y.store(sum);
}

[[kc::tile_kernel]] void fill_late(TileOut<kc::f16, 64, 64> w, float value, int rounds) {
  kc::Tile<float, 64, 64> values(2 * value);
  for (int round = 0; round < rounds; ++round)
    values = kc::max(values * 0.5F, value);
  w.store(kc::cast<kc::f16>(values));
}

// CHECK-LABEL: .entry _Z7threads
// CHECK-NOT: griddepcontrol
[[kc::kernel]] void threads(kc::DisjointSlice<unsigned> y) {
  if (kc::index_1d() < y.size())
    ++y[kc::index_1d()];
}

/// Each launch reads what another block of the last one wrote, and overwrites what that one read.
static void check_chain(kc::Stream &stream, int rounds, bool in_graph) {
  constexpr int pairs = 6;
  auto x = stream.zeros<unsigned>(1024), y = stream.zeros<unsigned>(1024);
  auto chain = [&] {
    for (int pair = 0; pair < pairs; ++pair) {
      stream.launch<slow>(kc::partition<256>(y), x, rounds);
      stream.launch<slow>(kc::partition<256>(x), y, 1);
    }
    stream.launch<threads>(kc::cover(1024), x);
  };
  in_graph ? stream.capture(chain).replay(stream) : chain();
  unsigned want = 0;
  for (int round = 0; round < pairs * (rounds + 1); ++round)
    want = want * 3 + 1;
  test::check_equal(stream.download(x), std::vector(1024, want + 1));
}

/// `gains` is settled for the first product. For the second it comes from a slow launch, and a
/// quick one stands between them.
static void check_loads_ahead(kc::Stream &stream, int rounds, bool in_graph) {
  const auto zeros = stream.zeros<unsigned>(1024), twos = stream.full(2U, 1024);
  auto gains = stream.full(5U, 1024), x = stream.zeros<unsigned>(1024),
       first = stream.zeros<unsigned>(1024), second = stream.zeros<unsigned>(1024);
  auto chain = [&] {
    stream.launch<slow>(kc::partition<256>(x), zeros, rounds);
    stream.launch<scale>(kc::partition<256>(first), gains, x);
    stream.launch<slow>(kc::partition<256>(gains), zeros, rounds);
    stream.launch<scale>(kc::partition<256>(x), twos, twos);
    stream.launch<scale>(kc::partition<256>(second), gains, x);
  };
  in_graph ? stream.capture(chain).replay(stream) : chain();
  unsigned slowly = 0;
  for (int round = 0; round < rounds; ++round)
    slowly = slowly * 3 + 1;
  test::check_equal(stream.download(first), std::vector(1024, 5 * slowly));
  test::check_equal(stream.download(second), std::vector(1024, 4 * slowly));
}

static void check_product(kc::Stream &stream, int rounds) {
  auto w = stream.zeros<kc::f16>(128, 256);
  auto y = stream.zeros<float>(16, 128);
  for (const float value : {1.0F, 2.0F, 3.0F}) {
    stream.launch<fill_late>(kc::partition<64, 64>(w), value, rounds);
    stream.launch<project>(kc::partition<16, 64>(y), w.slice(0, 0, 16), w);
  }
  test::check_equal(stream.download(y), std::vector(std::size_t{16} * 128, 256 * 9.0F));
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  const int rounds = stream.device().is_gpu() ? 20'000 : 3;
  for (const bool in_graph : {false, true}) {
    check_chain(stream, rounds, in_graph);
    check_loads_ahead(stream, rounds, in_graph);
  }
  check_product(stream, rounds);
  return test::finish();
}
