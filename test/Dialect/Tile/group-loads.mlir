// RUN: kernelc-opt %s -tile-group-loads | FileCheck %s

!in = !simt.buffer<input, ? of 4>
!out = !simt.buffer<tile, ? of 4>
!row = !tile.tile<1024 of f32>

// CHECK-LABEL: @inputs
// CHECK:       tile.load
// CHECK-NEXT:  tile.load
// CHECK-NEXT:  tile.store
simt.kernel @inputs attributes {block = array<i32: 64, 1, 1>, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 32, 32>, tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !in
  %out = simt.slice "out" number 1 at 1 + 0 align 4 {tile.piece = array<i32: 1024>} : !out
  %i = arith.constant 0 : i64
  %pad = arith.constant 0.0 : f32
  %a = tile.load %in[%i] pad %pad : !in, f32 -> !row
  tile.store %a, %out[%i] : !row, !out
  %b = tile.load %in[%i] pad %pad : !in, f32 -> !row
  simt.return
}

// With half the threads, the first tile alone takes 32 registers.
// CHECK-LABEL: @too_large
// CHECK:       tile.load
// CHECK-NEXT:  tile.store
// CHECK-NEXT:  tile.load
simt.kernel @too_large attributes {block = array<i32: 32, 1, 1>, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 32, 32>, tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !in
  %out = simt.slice "out" number 1 at 1 + 0 align 4 {tile.piece = array<i32: 1024>} : !out
  %i = arith.constant 0 : i64
  %pad = arith.constant 0.0 : f32
  %a = tile.load %in[%i] pad %pad : !in, f32 -> !row
  tile.store %a, %out[%i] : !row, !out
  %b = tile.load %in[%i] pad %pad : !in, f32 -> !row
  simt.return
}

// The second load reads what was stored.
// CHECK-LABEL: @output
// CHECK:       tile.load
// CHECK-NEXT:  tile.store
// CHECK-NEXT:  tile.load
simt.kernel @output attributes {block = array<i32: 64, 1, 1>, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 32, 32>, tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !in
  %out = simt.slice "out" number 1 at 1 + 0 align 4 {tile.piece = array<i32: 1024>} : !out
  %i = arith.constant 0 : i64
  %pad = arith.constant 0.0 : f32
  %a = tile.load %in[%i] pad %pad : !in, f32 -> !row
  tile.store %a, %out[%i] : !row, !out
  %b = tile.load %out[%i] pad %pad : !out, f32 -> !row
  simt.return
}
