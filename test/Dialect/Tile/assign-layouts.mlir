// RUN: kernelc-opt %s -tile-assign-layouts | FileCheck %s

!in = !simt.buffer<input, ?x? of 2>
!out = !simt.buffer<tile, ?x? of 4>
!factor = !tile.tile<16x16 of f16>
!sum = !tile.tile<16x16 of f32>
!counts = !tile.tile<32x32 of i32>

// The sum has the layout of the tensor cores, and the operands share one copy in shared memory.
// CHECK-LABEL: @product
// CHECK:      %[[LOADED:.*]] = tile.load {{.*}}#tile.registers
// CHECK-NEXT: %[[A:.*]] = tile.convert %[[LOADED]] {{.*}} -> !tile.tile<16x16 of f16, #tile.shared
// CHECK:      %[[C:.*]] = tile.mma %[[A]], %[[A]], {{.*}}of f32, #tile.registers<[1, 128, 8], [2, 4, 16, 32, 64]>>
// CHECK-NEXT: tile.store %[[C]]
simt.kernel @product attributes {block = array<i32: 32, 1, 1>, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 16, 16>} : !out
  %in = simt.slice "in" number 1 at 1 + 0 align 2 : !in
  %i = arith.constant 0 : i64
  %pad = arith.constant 0 : i16
  %a = tile.load %in[%i, %i] pad %pad : !in, i16 -> !factor
  %start = ub.poison : !sum
  %c = tile.mma %a, %a, %start : !factor, !factor, !sum
  tile.store %c, %out[%i, %i] : !sum, !out
  simt.return
}

// Counters are computed anew in each layout.
// CHECK-LABEL:   @computed
// CHECK-COUNT-2: tile.iota 1 : !tile.tile<32x32 of i32, #tile.registers
// CHECK-NOT:     tile.convert
simt.kernel @computed attributes {block = array<i32: 32, 1, 1>, param_alignments = array<i32: 8>, param_sizes = array<i32: 48>, tile} {
  %out = simt.slice "out" number 0 at 0 + 0 dense aligned align 4 {tile.piece = array<i32: 32, 32>} : !out
  %i = arith.constant 0 : i64
  %t = tile.iota 1 : !counts
  %u = tile.permute %t [1, 0] : !counts -> !counts
  %both = tile.map [32, 32] (%t, %u) : (!counts, !counts) -> !counts {
  ^bb0(%x: i32, %y: i32):
    %z = arith.addi %x, %y : i32
    tile.yield %z : i32
  }
  tile.store %both, %out[%i, %i] : !counts, !out
  simt.return
}

// A scan is not, so its result is converted.
// CHECK-LABEL: @scanned
// CHECK:      %[[T:.*]] = tile.scan
// CHECK-NOT:  tile.scan
// CHECK:      %[[CONVERTED:.*]] = tile.convert %[[T]]
// CHECK-NEXT: %[[U:.*]] = tile.permute %[[CONVERTED]]
// CHECK-NEXT: tile.map [32, 32](%[[T]], %[[U]])
simt.kernel @scanned attributes {block = array<i32: 32, 1, 1>, param_alignments = array<i32: 8>, param_sizes = array<i32: 48>, tile} {
  %out = simt.slice "out" number 0 at 0 + 0 dense aligned align 4 {tile.piece = array<i32: 32, 32>} : !out
  %i = arith.constant 0 : i64
  %counts = tile.iota 1 : !counts
  %t = tile.scan 1 (%counts) : (!counts) -> !counts {
  ^bb0(%x: i32, %y: i32):
    %z = arith.addi %x, %y : i32
    tile.yield %z : i32
  }
  %u = tile.permute %t [1, 0] : !counts -> !counts
  %both = tile.map [32, 32] (%t, %u) : (!counts, !counts) -> !counts {
  ^bb0(%x: i32, %y: i32):
    %z = arith.addi %x, %y : i32
    tile.yield %z : i32
  }
  tile.store %both, %out[%i, %i] : !counts, !out
  simt.return
}
