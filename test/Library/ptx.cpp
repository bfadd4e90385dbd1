// What the library's functions become on a GPU.
// RUN: %kernelc build --emit=ptx --arch=sm_90a %s -o %t.ptx
// RUN: FileCheck %s < %t.ptx
// RUN: %if ptxas %{ %ptxas -arch=sm_90a %t.ptx -o %t.cubin %}
#include <kc/kc.h>

extern "C" {

// CHECK-LABEL: .entry orders$dense
// CHECK-NOT: fence
// CHECK: atom.global.add.u32
// CHECK: fence.{{.*}}.gpu
// CHECK-NEXT: atom.global.or.b32
// CHECK-NEXT: fence.{{.*}}.gpu
// CHECK: ld.acquire.gpu
// CHECK: atom.relaxed.sys.global.cas
// CHECK: st.release.sys
// CHECK: fence.sc.cta
[[kc::kernel]] void orders(kc::AtomicSlice<int> x) {
  const auto cell = x[0];
  cell.fetch_add(1);
  cell.fetch_or(2, kc::Order::acq_rel);
  const int seen = cell.load(kc::Order::acq_rel);
  cell.fetch_max(seen, kc::Order::relaxed, kc::Scope::system);
  cell.store(4, kc::Order::release, kc::Scope::system);
  kc::fence(kc::Order::seq_cst, kc::Scope::block);
}

// CHECK-LABEL: .entry half_atomics$dense
// CHECK: atom.global.add.noftz.f16
// CHECK: atom.global.add.noftz.bf16
[[kc::kernel]] void half_atomics(kc::AtomicSlice<kc::f16> x, kc::AtomicSlice<kc::bf16> y) {
  x[0].fetch_add(kc::f16(1));
  y[0].fetch_sub(kc::bf16(1));
}

struct Pair {
  double x;
  int y, z;
};

// CHECK-LABEL: .entry scatter$dense
// CHECK-COUNT-2: st.relaxed.gpu.global.b64
[[kc::kernel]] void scatter(kc::Slice<Pair> in, kc::ScatterSlice<Pair> out) {
  out.store(in[kc::index_1d()], 0);
}

// CHECK-LABEL: .entry vectors$dense
// CHECK: ld.global.nc.v4.b32
// CHECK-COUNT-4: {{mul|fma}}{{.*}}.f16x2
// CHECK: st.global.v4.b32
[[kc::kernel, kc::block(128)]] void vectors(kc::Slice<kc::f16> x, kc::DisjointSlice<kc::f16> y) {
  const auto v = kc::load_vec<8>(x, 8 * kc::index_1d());
  kc::store_vec(y, v * v, 8 * kc::index_1d());
}

// CHECK-LABEL: .entry fast$dense
// CHECK: ex2.approx.ftz.f32
// CHECK: tanh.approx.f32
[[kc::kernel]] void fast(kc::DisjointSlice<float> x) {
  x[kc::index_1d()] = kc::fast::tanh(kc::fast::exp(x[kc::index_1d()]));
}

// CHECK-LABEL: .entry hints$dense
// CHECK-COUNT-1: sin.approx
// CHECK-NOT: sin.approx
// CHECK-COUNT-3: cos.approx
// CHECK-COUNT-300: lg2.approx
// CHECK-LABEL: .entry hints(
[[kc::kernel]] void hints(kc::DisjointSlice<float> x) {
  float v = x[kc::index_1d()];
#pragma unroll 1
  for (int i = 0; i < 2; ++i)
    v = kc::fast::sin(v);
#pragma unroll 3
  for (int i = 0; i < 3 * 1009; ++i)
    v = kc::fast::cos(v);
#pragma unroll
  for (int i = 300; i > 0; --i)
    v = kc::fast::log2(v) * v + 1;
  x[kc::index_1d()] = v;
}

// CHECK-LABEL: .entry no_hint$dense
// CHECK-COUNT-5: sin.approx
// CHECK-LABEL: .entry no_hint(
[[kc::kernel]] void no_hint(kc::DisjointSlice<float> x) {
  float v = x[kc::index_1d()];
  for (int i = 0; i < 5; ++i)
    v = kc::fast::sin(v);
  x[kc::index_1d()] = v;
}

// Four gathers are under way before the first is needed, though each index is checked.
// CHECK-LABEL: .entry overlapped$dense
// CHECK-COUNT-8: ld.global.nc
// CHECK-COUNT-4: add{{.*}}.f32
// CHECK-LABEL: .entry overlapped(
[[kc::kernel]] void overlapped(kc::Slice<int> at, kc::Slice<float> x, kc::DisjointSlice<float> y) {
  float sum = 0;
  for (kc::Index i = kc::index_1d(); i < at.size(); i += kc::grid_dim().x * kc::block_dim().x)
    sum += x[at[i]];
  y[kc::index_1d()] = sum;
}

// CHECK-LABEL: .entry boxes
// CHECK: fence.proxy.tensormap::generic.acquire.sys
// CHECK: cp.async.bulk.tensor.2d.shared::cluster.global
// CHECK: fence.proxy.tensormap::generic.acquire.sys
// CHECK: cp.async.bulk.tensor.2d.global.shared::cta
[[kc::kernel, kc::block(1)]] void boxes(kc::Slice<kc::unsafe::tma::TensorMap> maps) {
  struct alignas(128) Box {
    float values[32];
  };
  kc::Shared<Box, 1> box;
  kc::Shared<std::uint64_t, 1> state;
  const kc::unsafe::Mbarrier arrived(state[0]);
  arrived.init(1);
  kc::unsafe::tma::load_box(&box[0], maps[0], 0, 32, arrived);
  arrived.arrive();
  kc::unsafe::tma::store_box(maps[1], 32, 0, &box[0]);
}
}
