// The stack does not grow with a chain of ops: these need more than it has here if it does.
// RUN: %kernelc build --emit=tile %s -o %t.mlir
// RUN: sh -c 'ulimit -s 192 && kernelc-opt %t.mlir -o %t.out --kernelc-tiles'
// RUN: FileCheck %s < %t.out
// RUN: %verify -Xclang -verify-ignore-unexpected=note %s -DTOO_LARGE
#include <kc/kc.h>

#define TEN(x) x x x x x x x x x x
#define FIVE_HUNDRED(x) TEN(TEN(x x x x x))

#ifndef TOO_LARGE
using Out = kc::TileOut<float, 16, 16>;
using In = kc::Slice<float, 2>;

// CHECK-LABEL: simt.kernel @maps attributes
// CHECK-COUNT-500: arith.mulf
extern "C" [[kc::tile_kernel]] void maps(Out out, In x) {
  auto v = kc::load_like(x, out);
  FIVE_HUNDRED(v = kc::transpose(v * v);)
  out.store(v);
}

// CHECK-LABEL: simt.kernel @reductions attributes
// CHECK-COUNT-500: simt.shuffle
extern "C" [[kc::tile_kernel]] void reductions(Out out, In x) {
  auto v = kc::load<1, 2>(x, 0, 0);
  FIVE_HUNDRED(v = v * kc::reduce_sum<1>(v);)
  out.store(kc::reduce_sum<1>(v));
}

// Each step also doubles the paths to `place`, or the layouts in which `a` is wanted.
// CHECK-LABEL: simt.kernel @doubling attributes
extern "C" [[kc::tile_kernel]] void doubling(Out out, kc::Slice<kc::f16, 2> x, kc::Index n) {
  kc::Tile<float, 16, 16> sum;
  for (kc::Index k = 0; k < n; k += 16) {
    kc::Index place = k;
    FIVE_HUNDRED(place += place; place += place; place += place; place += place;)
    const auto a = kc::load_at<16, 16>(x, 0, place);
    sum = kc::mma(a, a, sum);
  }
  auto a = kc::iota<0, 256>();
  TEN(a += kc::reshape<256>(kc::transpose(kc::reshape<2, 128>(a)));
      a += kc::reshape<256>(kc::transpose(kc::reshape<64, 2, 2>(a)));
      a += kc::reshape<256>(kc::transpose(kc::reshape<8, 8, 4>(a)));)
  out.store(sum + kc::reshape<16, 16>(a));
}
#else
// expected-error@+1 {{instructions, but the limit is 2000000}}
[[kc::tile_kernel, kc::warps(1)]] void too_large(kc::TileOut<float, 16384> out) {
  auto power = [](float x) {
    TEN(x *= x;)
    return x;
  };
  auto v = out.load();
  FIVE_HUNDRED(v = kc::map(power, v);)
  out.store(v);
}
#endif
