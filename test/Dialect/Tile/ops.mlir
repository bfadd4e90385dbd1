// RUN: kernelc-opt %s -mlir-print-op-generic | kernelc-opt | kernelc-opt -mlir-print-local-scope | FileCheck %s

!in = !simt.buffer<input, ?x? of 4>
!out = !simt.buffer<tile, ?x? of 4>
!ring = !simt.buffer<shared, 1024 of 1>
!square = !tile.tile<8x8 of f32>

simt.kernel @all attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 8, 8>} : !out
  %in = simt.slice "in" number 1 at 1 + 0 align 4 : !in
  %ring = simt.shared "ring" align 16 : !ring
  %pad = arith.constant 0.0 : f32
  %offset = arith.constant 0 : i32
  // CHECK: tile.index %{{.*}}, 1 : !simt.buffer<tile, ?x? of 4>
  %i = tile.index %out, 1 : !out
  // CHECK: tile.marker "item"(%{{.*}}) : (i64) -> i64
  %handle = tile.marker "item"(%i) : (i64) -> i64
  // CHECK: tile.iota 1 : !tile.tile<1x2x4x8 of i32>
  %counts = tile.iota 1 : !tile.tile<1x2x4x8 of i32>
  // CHECK: tile.load by_element %{{.*}} pad %{{.*}}, f32 -> !tile.tile<8x8 of f32>
  %a = tile.load by_element %in[%i, %i] pad %pad : !in, f32 -> !square
  // CHECK: tile.permute %{{.*}} [1, 0]
  %b = tile.permute %a [1, 0] : !square -> !square
  // CHECK: tile.mma tf32
  %c = tile.mma tf32 %a, %b, %a : !square, !square, !square
  // CHECK: tile.reshape {{.*}} -> !tile.tile<64 of f32>
  %flat = tile.reshape %c : !square -> !tile.tile<64 of f32>
  // CHECK: tile.reduce 0
  %last = tile.reduce 0 (%flat) : (!tile.tile<64 of f32>) -> !tile.tile<1 of f32> {
  ^bb0(%x: f32, %y: f32):
    tile.yield %y : f32
  }
  // CHECK: tile.item {{.*}} -> f32
  %item = tile.item %last : !tile.tile<1 of f32> -> f32
  // CHECK: tile.map [8, 8]
  %filled = tile.map [8, 8] () : () -> !square {
    tile.yield %item : f32
  }
  // CHECK: tile.scan 1
  %first = tile.scan 1 (%filled) : (!square) -> !square {
  ^bb0(%x: f32, %y: f32):
    tile.yield %x : f32
  }
  // CHECK: tile.touch writes
  tile.touch writes %ring : !ring
  // CHECK: tile.prefetch {{.*}} as !tile.tile<8x8 of f32>
  tile.prefetch %in[%i, %i] to %ring[%offset] as !square : !in, !ring
  // CHECK: tile.staged
  %staged = tile.staged %ring[%offset] : !ring -> !square
  // CHECK: tile.store
  tile.store %first, %out[%i, %i] : !square, !out
  simt.return
}
