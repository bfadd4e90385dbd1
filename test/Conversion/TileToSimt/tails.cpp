// Rows that are aligned but end within a 16-byte vector: only that vector goes in smaller parts.
// RUN: %run %s
// RUN: %kernelc build --emit=ptx -I%inputs %s -o - | FileCheck %s

#include "check.h"

using kc::Index;

// CHECK-LABEL: .entry triple$dense
// CHECK-COUNT-4: ld.global.v4.b32
// CHECK-DAG: ld.global.b16
// CHECK-DAG: ld.global.b32
// CHECK-DAG: ld.global.{{v2.b32|b64}}
// CHECK-NOT: ld.global
// CHECK-NOT: cvt.f32.bf16
// CHECK: ret;
extern "C" [[kc::tile_kernel, kc::warps(1)]] void triple(kc::TileOut<kc::bf16, 1024> out,
                                                         kc::Slice<kc::bf16> x) {
  out.store(kc::cast<kc::bf16>(kc::cast<float>(kc::load_like(x, out)) * 0.3F));
}

// Neither the first load's tail nor its use may keep the second waiting.
// CHECK-LABEL: .entry product$dense
// CHECK: ld.global.v4.b32
// CHECK-NOT: {{mul.*f32|ld.global.b32}}
// CHECK: ld.global.v4.b32
// CHECK: ret;
extern "C" [[kc::tile_kernel, kc::warps(1)]] void product(kc::TileOut<float, 128> out,
                                                          kc::Slice<float> a, kc::Slice<float> b) {
  const auto first = kc::load_like(a, out) * 3;
  out.store(first * kc::load_like(b, out));
}

// Unaligned rows: a warp takes all its elements without guards, or else all with them.
// CHECK-LABEL: .entry sum$unaligned
// CHECK-COUNT-16: ld.global.b16
// CHECK-COUNT-16: ld.global.b16
// CHECK-NOT: ld.global
// CHECK: ret;
extern "C" [[kc::tile_kernel, kc::warps(1)]] void
sum(kc::TileOut<kc::bf16, 1, 256> out, kc::Slice<kc::bf16, 2> a, kc::Slice<kc::bf16, 2> b) {
  out.store(kc::load_like(a, out) + kc::load_like(b, out));
}

// A tile that all lanes share has a guard that ptxas cannot take for uniform.
// CHECK-LABEL: .entry scale$dense
// CHECK: mov.b32 [[BOUND:%r[0-9]+]], %r
// CHECK: setp.{{.*}}[[BOUND]]
// CHECK: ret;
extern "C" [[kc::tile_kernel, kc::warps(1)]] void scale(kc::TileOut<float, 128> out,
                                                        kc::Slice<float> factors) {
  out.store(kc::load<1>(factors, out.index(0)));
}

/// Moves each row to the mirrored one. The two inputs' rows may end in different places.
template <class T, int Width>
[[kc::tile_kernel, kc::warps(2)]] void mirror(kc::ScatterSlice<T, 2> out, kc::Slice<T, 2> a,
                                              kc::Slice<T, 2> b) {
  const auto rows = kc::iota<0, 2, 1>() + 2 * static_cast<int>(kc::tile_idx(0));
  const auto both = kc::load<2, Width>(a, kc::tile_idx(0), 0, kc::pad(1)) +
                    kc::load<2, Width>(b, kc::tile_idx(0), 0, kc::pad(2));
  kc::scatter(out, kc::cast<T>(both), static_cast<int>(out.extent(0)) - 1 - rows,
              kc::iota<1, 1, Width>());
}

/// With a `pitch` that is no multiple of 16 bytes, nothing moves in vectors.
template <class T, int Width>
static void check_mirror(kc::Stream &stream, Index pitch, Index columns) {
  constexpr Index rows = 3;
  const Index shorter = columns * 2 / 3, written = columns + 3;
  std::vector<T> host(rows * pitch);
  for (Index i = 0; i < rows * pitch; ++i)
    host[i] = static_cast<T>(i * 7 % 11);
  auto x = stream.upload(host, rows, pitch), out = stream.upload(host, rows, pitch);
  stream.launch<mirror<T, Width>>(kc::Grid{2}, out.slice(1, 0, written), x.slice(1, 0, columns),
                                  x.slice(1, 0, shorter));

  std::vector<T> expected = host;
  for (Index row = 0; row < rows; ++row)
    for (Index column = 0; column < std::min<Index>(written, Width); ++column) {
      const T own = host[row * pitch + column];
      expected[(rows - 1 - row) * pitch + column] =
          static_cast<T>((column < columns ? own : 1) + (column < shorter ? own : 2));
    }
  test::check_equal(stream.download(out), expected);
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
  for (const Index pitch : {544, 541})
    for (const Index columns : {1, 2, 6, 12, 23, 254, 257, 479, 481, 508, 511, 512, 513}) {
      check_mirror<std::uint8_t, 512>(stream, pitch, columns);
      check_mirror<std::int16_t, 384>(stream, pitch, columns);
      check_mirror<std::int32_t, 512>(stream, pitch, columns);
    }
  return test::finish();
}
