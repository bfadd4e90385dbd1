// RUN: kernelc-opt %s -tile-precompute -cse | FileCheck %s

!in = !simt.buffer<input, ? of 4>
!out = !simt.buffer<scatter, ? of 4>

// The host divides two extents, and inverts the one that divides a block's number.
// CHECK-LABEL: @divides$tma
// CHECK:      simt.precompute
// CHECK:        simt.reciprocal
// CHECK:        arith.divui
// CHECK:        simt.precomputed
// CHECK-NOT:  arith.divui
// CHECK:      arith.mului_extended
// CHECK-NOT:  arith.divui
// A divisor that varies stays.
// CHECK:      arith.remui
simt.kernel @divides$tma attributes {param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 32, 32>, tile, tile.form = #tile.form<tma>} {
  %x = simt.slice "x" number 0 at 0 + 0 align 4 : !in
  %y = simt.slice "y" number 1 at 1 + 0 align 4 : !out
  %m = simt.extent %x, 0 : !in
  %n = simt.extent %y, 0 : !out
  %block = simt.block_id x
  %ratio = arith.divui %m, %n : i64
  %row = arith.divui %block, %n : i64
  %rest = arith.remui %ratio, %row : i64
  %zero = arith.constant 0 : i64
  %fits = arith.cmpi eq, %rest, %zero : i64
  simt.check %fits, trap "fits"
  simt.return
}
