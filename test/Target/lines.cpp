// With debugging information, the GPU's code gets the user's lines and is otherwise the same.
//
// RUN: %kernelc build --emit=ptx -gline-tables-only %s -o %t.lines.ptx
// RUN: FileCheck %s < %t.lines.ptx
// RUN: %kernelc build --emit=ptx -g %s -o %t.full.ptx
// RUN: %kernelc build --emit=ptx %s -o %t.plain.ptx
// RUN: not grep -w loc %t.plain.ptx
// DEFINE: %{instructions} = grep -E '^\s+[a-z@].*;$'
// RUN: %{instructions} %t.plain.ptx > %t.plain
// RUN: %{instructions} %t.lines.ptx | diff %t.plain -
// RUN: %{instructions} %t.full.ptx | diff %t.plain -
// RUN: %if ptxas %{ %kernelc build --emit=cubin -g %s -o %t.cubin %}
// RUN: %if ptxas %{ llvm-readelf --sections %t.cubin | grep -q ' .debug_line' %}
#include <kc/kc.h>

#include <algorithm>

// CHECK: .target sm_90a{{$}}
// CHECK-LABEL: .entry clamped(
extern "C" [[kc::kernel]] void clamped(kc::Slice<int> in, kc::DisjointSlice<int> out) {
  auto i = kc::index_1d();
  // CHECK: .loc 1 [[#@LINE+2]]
  // CHECK: ld.global
  const int loaded = in[i];
  // CHECK: .loc 1 [[#@LINE+2]]
  // CHECK: max.s32
  const int least = std::max(loaded, 3);
  // CHECK: .loc 1 [[#@LINE+2]]
  // CHECK: st.global
  out[i] = least;
}

// CHECK-LABEL: .entry rows(
extern "C" [[kc::tile_kernel]] void rows(kc::TileOut<float, 1, 1> y, kc::Slice<float, 2> x) {
  // CHECK: .loc 1 [[#@LINE+2]]
  // CHECK: ld.global
  auto row = kc::load<1, 256>(x, y.index(0), 0);
  // CHECK: .loc 1 [[#@LINE+2]]
  // CHECK: shfl
  auto sum = kc::reduce_sum<1>(row);
  y.store(sum);
}
// CHECK: .file 1 "/{{.*}}lines.cpp"
// CHECK-NOT: .file
