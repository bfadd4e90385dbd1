// Rows that are aligned but end within a 16-byte vector: only that vector goes element by element.
// RUN: %run %s
// RUN: %kernelc build --emit=ptx -I%inputs %s -o - | FileCheck %s

#include "check.h"

using kc::Index;

// CHECK-LABEL: .entry triple$dense
// CHECK-COUNT-4: ld.global.v4.b32
// CHECK: ld.global.b16
// CHECK-NOT: ld.global
// CHECK-NOT: cvt.f32.bf16
// CHECK: ret;
extern "C" [[kc::tile_kernel, kc::warps(1)]] void triple(kc::TileOut<kc::bf16, 1024> out,
                                                         kc::Slice<kc::bf16> x) {
  out.store(kc::cast<kc::bf16>(kc::cast<float>(kc::load_like(x, out)) * 0.3F));
}

// The first load's branch for its tail must not keep the second waiting.
// CHECK-LABEL: .entry product$dense
// CHECK: ld.global.v4.b32
// CHECK-NOT: mul.{{.*}}f32
// CHECK: ld.global.v4.b32
// CHECK: ret;
extern "C" [[kc::tile_kernel, kc::warps(1)]] void product(kc::TileOut<float, 128> out,
                                                          kc::Slice<float> a, kc::Slice<float> b) {
  const auto first = kc::load_like(a, out) * 3;
  out.store(first * kc::load_like(b, out));
}

/// Adds to each element the one `shift` further along, and the sum of a tile that has padding.
template <class T, int Rows, int Width>
[[kc::tile_kernel]] void mix(kc::TileOut<T, Rows, Width> out, kc::Slice<T, 2> x, Index shift) {
  const auto own = kc::load<Rows, Width>(x, out.index(0), out.index(1), kc::pad(1));
  const auto other = kc::load_at<Rows, Width>(x, out.index(0) * Rows, out.index(1) * Width + shift);
  out.store(out.load() + own + other + kc::reduce_sum<1>(own));
}

template <class T, int Rows, int Width>
static void check_mix(kc::Stream &stream, Index columns, Index shift) {
  constexpr Index rows = Rows + 1, pitch = Index{2} * Width;
  std::vector<T> host(rows * pitch);
  for (Index i = 0; i < rows * pitch; ++i)
    host[i] = static_cast<T>(i * 7 % 11);
  auto x = stream.upload(host, rows, pitch), out = stream.upload(host, rows, pitch);
  stream.launch<mix<T, Rows, Width>>(kc::partition<Rows, Width>(out.slice(1, 0, columns)),
                                     x.slice(1, 0, columns), shift);

  std::vector<T> expected = host;
  for (Index row = 0; row < rows; ++row) {
    auto at = [&](Index column, int pad) {
      return column >= 0 && column < columns ? host[row * pitch + column] : pad;
    };
    for (Index column = 0; column < columns; ++column) {
      int sum = 2 * at(column, 0) + at(column + shift, 0);
      for (Index i = 0; i < Width; ++i)
        sum += at(column / Width * Width + i, 1);
      expected[row * pitch + column] = static_cast<T>(sum);
    }
  }
  test::check_equal(stream.download(out), expected);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  for (const Index shift : {0, 16, -16, 3}) {
    for (const Index columns : {1, 7, 15, 16, 17, 31, 45, 63})
      check_mix<std::uint8_t, 64, 32>(stream, columns, shift);
    for (const Index columns : {3, 9, 255, 257, 511, 518, 777})
      check_mix<std::int16_t, 2, 512>(stream, columns, shift);
  }
  return test::finish();
}
