// The rows of a product's operand, picked by a table.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build --emit=llvm --arch=sm_90a -I%inputs %s -o - | FileCheck %s

#include "check.h"

#include <limits>

using kc::f16, kc::Index;

/// Each element becomes the sum of a row of `x`, or 0 if there is none.
template <class I>
KC_INLINE void add_up_rows(const kc::TileOut<float, 64, 64> &out, kc::Slice<f16, 2> x,
                           kc::Slice<I> rows, kc::Slice<f16, 2> ones) {
  kc::Tile<float, 64, 64> sum;
  for (Index k = 0; k < kc::ceil_div(x.extent(1), 256); ++k)
    sum = kc::mma(kc::gather(x, kc::reshape<64, 1>(kc::load<64>(rows, 0)),
                             kc::iota<1, 1, 256>() + static_cast<int>(k) * 256),
                  kc::load<256, 64>(ones, k, 0), sum);
  out.store(sum);
}

template <class I>
[[kc::tile_kernel]] void any_rows(kc::TileOut<float, 64, 64> out, kc::Slice<f16, 2> x,
                                  kc::Slice<I> rows, kc::Slice<f16, 2> ones) {
  add_up_rows(out, x, rows, ones);
}

// The copiers know the requirement, and so copy all of a vector or nothing.
// CHECK-LABEL: define {{.*}}whole_vectors$tma
// CHECK: [[IN_ROW:%[0-9]+]] = select i1 {{%[^,]+}}, i32 16, i32 0
// CHECK: [[BYTES:%[0-9]+]] = select i1 {{%[^,]+}}, i32 [[IN_ROW]], i32 0

// CHECK: cp.async.cg.shared.global.L2::128B {{.*}}, i32 [[BYTES]])
extern "C" [[kc::tile_kernel]] void whole_vectors(kc::TileOut<float, 64, 64> out,
                                                  kc::Slice<f16, 2> x, kc::Slice<int> rows,
                                                  kc::Slice<f16, 2> ones) {
  kc::require(x.extent(1) % 8 == 0);
  add_up_rows(out, x, rows, ones);
}

/// There are more rows than an unsigned int counts, so a negative index must not pass for one.
template <auto Kernel, class I> static void check(kc::Stream &stream, Index columns) {
  using Limits = std::numeric_limits<I>;
  std::vector<I> rows{0, Limits::max(), static_cast<I>(-1), Limits::min()};
  rows.resize(64, 5);
  const auto x = stream.full(f16(1), 1, 512).slice(1, 0, columns).broadcast(0, Index{1} << 33);
  auto out = stream.zeros<float>(64, 1);
  stream.launch<Kernel>(kc::partition<64, 64>(out), x, stream.upload(rows),
                        stream.full(f16(1), 512, 64));
  std::vector<float> expected;
  for (const Index row : rows)
    expected.push_back(row < 0 ? 0 : static_cast<float>(columns));
  test::check_equal(stream.download(out), expected);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  check<whole_vectors, int>(stream, 328);
  check<any_rows<int>, int>(stream, 333);
  check<any_rows<short>, short>(stream, 333);
  check<any_rows<unsigned>, unsigned>(stream, 70);
  return test::finish();
}
