// RUN: kernelc-opt %s -simt-attach-target=arch=sm_80 -tile-assign-layouts -tile-plan-memory -tile-to-simt \
// RUN:   | FileCheck %s --check-prefixes=CHECK,CORES
// RUN: kernelc-opt %s -simt-attach-target=arch=sm_75 -tile-assign-layouts -tile-plan-memory -tile-to-simt \
// RUN:   | FileCheck %s --check-prefixes=CHECK,PLAIN

!in = !simt.buffer<input, ?x? of 2>
!out = !simt.buffer<tile, ?x? of 4>

// Five steps within a warp, and then one exchange between the warps.
// CHECK-LABEL:   @reduction
// CHECK-COUNT-5: simt.shuffle
// CHECK-NOT:     simt.shuffle
// CHECK:         tile.touch writes {range = #tile.range<begin = 0, bytes = 8>}
// CHECK-NOT:     simt.shuffle
simt.kernel @reduction attributes {block = array<i32: 64, 1, 1>, domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 1, 1>} : !out
  %i = arith.constant 0 : i64
  %counts = tile.iota 1 : !tile.tile<1x256 of i32>
  %total = tile.reduce 1 (%counts) : (!tile.tile<1x256 of i32>) -> !tile.tile<1x1 of i32> {
  ^bb0(%a: i32, %b: i32):
    %sum = arith.addi %a, %b : i32
    tile.yield %sum : i32
  }
  tile.store %total, %out[%i, %i] : !tile.tile<1x1 of i32>, !out
  simt.return
}

// CHECK-LABEL:   @product
// CORES-COUNT-2: simt.load_matrix
// CORES-COUNT-2: simt.mma
// PLAIN:         fmuladd
// CHECK-NOT:     simt.mma
simt.kernel @product attributes {block = array<i32: 32, 1, 1>, domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 16, 16>} : !out
  %in = simt.slice "in" number 1 at 1 + 0 align 2 : !in
  %i = arith.constant 0 : i64
  %pad = arith.constant 0 : i16
  %a = tile.load %in[%i, %i] pad %pad : !in, i16 -> !tile.tile<16x16 of f16>
  %start = ub.poison : !tile.tile<16x16 of f32>
  %c = tile.mma %a, %a, %start : !tile.tile<16x16 of f16>, !tile.tile<16x16 of f16>, !tile.tile<16x16 of f32>
  tile.store %c, %out[%i, %i] : !tile.tile<16x16 of f32>, !out
  simt.return
}
