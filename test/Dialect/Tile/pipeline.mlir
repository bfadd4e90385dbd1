// RUN: kernelc-opt %s -tile-pipeline | FileCheck %s
// RUN: sed s/4608/3584/ %s | kernelc-opt -tile-pipeline | FileCheck %s --check-prefix=SMALL
// RUN: sed s/async_copy/tensor_cores/ %s | kernelc-opt -tile-pipeline | FileCheck %s --check-prefix=SMALL

!in = !simt.buffer<input, ?x? of 2>
!factor = !tile.tile<16x16 of f16>
!sum = !tile.tile<16x16 of f32>

// Three stages fit. A copy can pad only with zeros, so the second load stays.
// CHECK:         simt.shared {{.*}}<shared, 1536 of 1>
// CHECK-COUNT-2: tile.prefetch
// CHECK-NOT:     tile.prefetch
// CHECK:         scf.for
// CHECK-NEXT:      simt.async_wait 1
// CHECK-NEXT:      simt.barrier block
// CHECK:           tile.prefetch
// CHECK:           %[[A:.*]] = tile.staged
// CHECK:           %[[B:.*]] = tile.load
// CHECK:           tile.mma %[[A]], %[[B]]
// CHECK:         simt.async_wait 0

// SMALL-NOT: tile.prefetch
// SMALL:     tile.mma
module attributes {simt.target = #simt.target<async_copy, shared_bytes = 4608>} {
simt.kernel @k attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 2 {aligned, dense} : !in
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
  simt.return
}
}
