// Loads from one tensor that `concat` joins are fetched as one operand.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build -I%inputs --emit=ptx --report %s -o %t | FileCheck %s
#include "Inputs/products.h"

using kc::f16, kc::Slice;

constexpr Index page = 16, depth = 64, columns = 32;

// CHECK: path: wgmma, {{.*}}cp.async
// CHECK: stages: {{[0-9]+}} from '{{[ab]}}'{{(, [0-9]+ from 'b')?$}}
[[kc::tile_kernel]] void paged(kc::TileOut<float, 4 * page, columns> c, Slice<f16, 2> a,
                               Slice<f16, 2> b, Slice<Index> pages) {
  kc::Tile<float, 4 * page, columns> sum;
  for (Index k = 0; k < kc::ceil_div(a.extent(1), depth); ++k) {
    auto part = [&](Index number) {
      return kc::load<page, depth>(a, pages[4 * c.index(0) + number], k);
    };
    const auto left =
        kc::concat<0>(kc::concat<0>(part(0), part(1)), kc::concat<0>(part(2), part(3)));
    sum = kc::mma(left, kc::load<depth, columns>(b, k, 0), sum);
  }
  c.store(sum);
}

int main() {
  // Inside, partly inside, outside, and so far outside that a row's number would wrap to 0.
  const std::vector<Index> pages{2, 0, 3, -1, Index{1} << 60, 1, 4, INT64_MIN};
  const Index rows = 3 * page + 5, joined = std::ssize(pages) * page;
  const auto a = padded<f16>(rows, 150), b = padded<f16>(150, columns);
  const Numbers plain = product(a, b);
  Numbers want(joined * columns);
  for (Index row = 0; row < joined; ++row)
    if (const Index from = pages[row / page];
        from >= 0 && from <= 3 && from * page + row % page < rows)
      std::copy_n(&plain[(from * page + row % page) * columns], columns, &want[row * columns]);
  check_output<float>(joined, columns, want, 1e-4, [&](auto &c) {
    stream().launch<paged>(kc::partition<4 * page, columns>(c), a, b, stream().upload(pages));
  });
  return test::finish();
}
