// However a thread walks its adjacent elements, aligned tensors get 16-byte accesses, and any
// others still get right results.
// RUN: %run %s
// RUN: %kernelc build --emit=ptx -I%inputs %s -o %t.ptx
// RUN: FileCheck %s --input-file=%t.ptx --implicit-check-not=.local --implicit-check-not=call

#include "agree.h"

#include <algorithm>

using kc::Index;
using In = kc::Slice<float>;
using Out = kc::DisjointSlice<float>;
#define KERNEL extern "C" [[kc::kernel, kc::block(32)]] void

// Each kernel sets y[i] = f(x[i]), and has to show one wide load and then one wide store.
float f(float x) { return x * 2 + 1; }

// CHECK-LABEL: .entry guard_each$dense
// CHECK: ld.global.nc.v4.b32
// CHECK: fma.rn.f32
// CHECK: st.global.v4.b32
KERNEL guard_each(In x, Out y) {
  const Index i = kc::index_1d() * 4;
  for (int k = 0; k < 4; ++k)
    if (i + k < y.size())
      y[i + k] = f(x[i + k]);
}

// CHECK-LABEL: .entry guard_all$dense
// CHECK: ld.global.nc.v4.b32
// CHECK: st.global.v4.b32
KERNEL guard_all(In x, Out y) {
  Index i = kc::index_1d() * 4;
  if (i + 4 <= y.size())
    for (int k = 0; k < 4; ++k)
      y[i + k] = f(x[i + k]);
  else
    for (; i < y.size(); ++i)
      y[i] = f(x[i]);
}

// CHECK-LABEL: .entry ints$dense
// CHECK: ld.global.nc.v4.b32
// CHECK: st.global.v4.b32
KERNEL ints(In x, Out y) {
  const int i = static_cast<int>(kc::index_1d()) * 4;
  for (int j = i; j < i + 4; ++j)
    if (j < x.size() && j < y.size())
      y[j] = f(x[j]);
}

// CHECK-LABEL: .entry breaks$dense
// CHECK: ld.global.nc.v4.b32
// CHECK: st.global.v4.b32
KERNEL breaks(In x, Out y) {
  const Index i = kc::index_1d() * 4;
  for (int k = 0; k < 4; ++k) {
    if (i + k >= y.size())
      break;
    y[i + k] = f(x[i + k]);
  }
}

// CHECK-LABEL: .entry clamped$dense
// CHECK: ld.global.nc.v4.b32
// CHECK: st.global.v4.b32
KERNEL clamped(In x, Out y) {
  const Index i = kc::index_1d() * 4;
  for (Index j = i; j < std::min(i + 4, y.size()); ++j)
    y[j] = f(x[j]);
}

// CHECK-LABEL: .entry grid_stride$dense
// CHECK: ld.global.nc.v4.b32
// CHECK: st.global.v4.b32
KERNEL grid_stride(In x, Out y) {
  for (Index i = kc::index_1d() * 4; i < y.size(); i += kc::grid_dim().x * 128)
    for (int k = 0; k < 4; ++k)
      if (i + k < y.size())
        y[i + k] = f(x[i + k]);
}

// CHECK-LABEL: .entry local_array$dense
// CHECK: ld.global.nc.v4.b32
// CHECK: st.global.v4.b32
KERNEL local_array(In x, Out y) {
  const Index i = kc::index_1d() * 4;
  float values[4];
  for (int k = 0; k < 4; ++k)
    values[k] = i + k < x.size() ? x[i + k] : 0;
  for (float &value : values)
    value = f(value);
  for (int k = 0; k < 4; ++k)
    if (i + k < y.size())
      y[i + k] = values[k];
}

// CHECK-LABEL: .entry branches_in_place$dense
// CHECK: ld.global.v4.b32
// CHECK: st.global.v4.b32
KERNEL branches_in_place(In x, Out y) {
  const Index i = kc::index_1d() * 4;
  for (int k = 0; k < 4; ++k) {
    if (i + k >= y.size())
      continue;
    const float value = x[i + k] + y[i + k];
    y[i + k] = value > 9 ? value / y[i + k] : f(value);
  }
}

// CHECK-LABEL: .entry matrix$dense
// CHECK: ld.global.nc.v4.b32
// CHECK: st.global.v4.b32
extern "C" [[kc::kernel, kc::block(8, 4)]] void matrix(kc::Slice<kc::f16, 2> x,
                                                       kc::DisjointSlice<kc::f16, 2> y) {
  const auto at = kc::index_2d();
  for (int k = 0; k < 8; ++k)
    if (at.y < y.extent(0) && at.x * 8 + k < y.extent(1))
      y(at.y, at.x * 8 + k) = -x(at.y, at.x * 8 + k);
}

// CHECK-LABEL: .entry bytes$dense
// CHECK: ld.global.nc.v4.b32
// CHECK: st.global.v4.b32
KERNEL bytes(kc::Slice<char> x, kc::DisjointSlice<char> y) {
  const Index i = kc::index_1d() * 16;
  for (int k = 0; k < 16; ++k)
    if (i + k < y.size())
      y[i + k] = x[i + k] ^ 5;
}

struct Quad {
  float a, b, c, d;
};

// CHECK-LABEL: .entry structs$dense
// CHECK: ld.global.nc.v4.b32
// CHECK: st.global.v4.b32
KERNEL structs(kc::Slice<Quad> x, kc::DisjointSlice<Quad> y) {
  if (Quad *out = y.get_mut(kc::index_1d())) {
    const auto [a, b, c, d] = x[kc::index_1d()];
    *out = {f(a), f(b), f(c), f(d)};
  }
}

/// Tries views that start anywhere, end anywhere and skip elements. Nothing around them may change.
template <auto Kernel, class T> void check_views(T (*want_of)(T)) {
  constexpr Index total = 300;
  const std::vector<T> host = test::random<T>(total);
  const auto x = test::stream().upload(host);
  for (const Index from : {0, 1, 16})
    for (const Index to : {0, 3})
      for (const Index step : {1, 2})
        for (const Index n : {1, 64, 127, 130}) {
          auto y = test::stream().zeros<T>(total);
          test::stream().launch<Kernel>(kc::cover((n + 3) / 4), x.slice(from, from + n),
                                        y.slice(to, to + n * step).step(0, step));
          std::vector<T> want(total);
          for (Index i = 0; i < n; ++i)
            want[to + i * step] = want_of(host[from + i]);
          test::check_near(test::stream().download(y), want);
        }
}

int main() {
  check_views<guard_each>(f);
  check_views<guard_all>(f);
  check_views<ints>(f);
  check_views<breaks>(f);
  check_views<clamped>(f);
  check_views<grid_stride>(f);
  check_views<local_array>(f);
  check_views<branches_in_place>(f);
  check_views<bytes>(+[](char x) -> char { return x ^ 5; });

  kc::Stream &stream = test::stream();
  for (const Index columns : {24, 21}) { // Only the first has aligned rows.
    std::vector<kc::f16> host = test::random<kc::f16>(5 * columns);
    auto x = stream.upload(host, 5, columns);
    auto y = stream.zeros<kc::f16>(5, columns);
    stream.launch<matrix>(kc::cover(3, 5), x, y);
    std::ranges::transform(host, host.begin(), std::negate());
    test::check_equal(stream.download(y), host);
  }
  auto x = stream.upload(std::vector<Quad>{{1, 2, 3, 4}, {5, 6, 7, 8}});
  auto y = stream.zeros<Quad>(2);
  stream.launch<structs>(kc::cover(2), x, y);
  const Quad got = stream.download(y)[1];
  test::check_equal(std::vector{got.a, got.b, got.c, got.d}, {11, 13, 15, 17});
  return test::finish();
}
