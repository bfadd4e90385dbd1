// A warp reduces short rows side by side, each in the eight lanes of a cache line.
// RUN: %run %s
// RUN: %kernelc build --emit=ptx -I%inputs %s -o - | FileCheck %s

#include "check.h"

using kc::Index;

// CHECK-LABEL: .entry add_up$dense
// CHECK-COUNT-3: shfl.sync
// CHECK-NOT: shfl.sync
// CHECK: ret;
extern "C" [[kc::tile_kernel, kc::warps(1)]] void add_up(kc::TileOut<float, 4, 128> out,
                                                         kc::Slice<float, 2> x) {
  out.store(kc::reduce_sum<1>(kc::load_like(x, out)));
}

template <int Warps, int Rows, int Width>
[[kc::tile_kernel, kc::warps(Warps)]] void centre(kc::TileOut<int, Rows, Width> out,
                                                  kc::Slice<int, 2> x, kc::Slice<int> weights) {
  const auto own = kc::load_like(x, out);
  out.store(own * kc::load<Width>(weights, 0) - kc::reduce_sum<1>(own) + kc::iota<0, Rows, 1>());
}

template <int Warps, int Rows, int Width> static void check_centre(kc::Stream &stream) {
  constexpr Index rows = 2 * Rows - 1, columns = Width - 4;
  std::vector<int> host(rows * columns), expected;
  for (Index i = 0; i < rows * columns; ++i)
    host[i] = static_cast<int>(i * i % 101);
  const auto x = stream.upload(host, rows, columns);
  auto out = stream.zeros<int>(rows, columns);
  stream.launch<centre<Warps, Rows, Width>>(kc::partition<Rows, Width>(out), x,
                                            x.slice(0, 1).view(columns));
  for (Index row = 0; row < rows; ++row) {
    const int *own = &host[row * columns];
    int sum = 0;
    for (Index i = 0; i < columns; ++i)
      sum += own[i];
    for (Index i = 0; i < columns; ++i)
      expected.push_back(own[i] * host[i] - sum + static_cast<int>(row % Rows));
  }
  test::check_equal(stream.download(out), expected);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  check_centre<1, 2, 128>(stream);
  check_centre<2, 16, 64>(stream);
  check_centre<2, 24, 96>(stream);
  check_centre<4, 32, 256>(stream);
  return test::finish();
}
