// RUN: kernelc-opt %s -tile-choose-copies -tile-assign-layouts -tile-schedule -tile-plan-memory -tile-pipeline \
// RUN:   | FileCheck %s
// RUN: sed s/4608/3584/ %s \
// RUN:   | kernelc-opt -tile-choose-copies -tile-assign-layouts -tile-schedule -tile-plan-memory -tile-pipeline \
// RUN:   | FileCheck %s --check-prefix=SMALL
// RUN: sed s/async_copy/tensor_cores/ %s \
// RUN:   | kernelc-opt -tile-choose-copies -tile-assign-layouts -tile-schedule -tile-plan-memory -tile-pipeline \
// RUN:   | FileCheck %s --check-prefix=SMALL

!in = !simt.buffer<input, ?x? of 2>
!out = !simt.buffer<tile, ?x? of 4>
!factor = !tile.tile<16x16 of f16>
!sum = !tile.tile<16x16 of f32>

// Four stages fit. A copy can pad only with zeros, so the second load stays.
// CHECK:         tile.channel "in" of 512 {slots = 4 : i32, tile.scratch = #tile.range<begin = 0, bytes = 2048>}
// CHECK-COUNT-3: tile.fetch {{.*}} by <threads = 32>
// CHECK-NOT:     tile.fetch
// CHECK:         scf.for
// CHECK-NEXT:      simt.async_wait 2
// CHECK-NEXT:      simt.barrier block
// CHECK:           tile.fetch
// CHECK:           simt.async_commit
// CHECK:           %[[LOADED:.*]] = tile.load
// CHECK-DAG:       %[[B:.*]] = tile.convert %[[LOADED]]
// CHECK-DAG:       %[[A:.*]] = tile.staged
// CHECK:           tile.mma %[[A]], %[[B]]
// CHECK:         simt.async_wait 0

// SMALL-NOT: tile.{{channel|fetch}}
// SMALL:     tile.mma
module attributes {simt.target = #simt.target<async_copy, shared_bytes = 4608>} {
simt.kernel @k attributes {block = array<i32: 32, 1, 1>, domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile, tile.form = #tile.form<dense>} {
  %in = simt.slice "in" number 0 at 0 + 0 align 2 {aligned, dense} : !in
  %out = simt.slice "out" number 1 at 1 + 0 align 4 {tile.piece = array<i32: 16, 16>} : !out
  %n = simt.extent %in, 0 : !in
  %first = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %zero = arith.constant 0 : i16
  %other = arith.constant 1 : i16
  %start = ub.poison : !sum
  %total = scf.for %k = %first to %n step %step iter_args(%sum = %start) -> !sum : i64 {
    %a = tile.load %in[%first, %k] pad %zero : !in, i16 -> !factor
    %b = tile.load %in[%k, %first] pad %other : !in, i16 -> !factor
    %next = tile.mma %a, %b, %sum : !factor, !factor, !sum
    scf.yield %next : !sum
  }
  tile.store %total, %out[%first, %first] : !sum, !out
  simt.return
}
}
