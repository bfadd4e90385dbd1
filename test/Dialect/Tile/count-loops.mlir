// RUN: kernelc-opt %s -tile-count-loops | FileCheck %s

!out = !simt.buffer<tile, ? of 4>
!row = !tile.tile<32 of i32>

// 3, 5, 7 and 9.
// CHECK-LABEL: @inclusive
// CHECK:       scf.for unsigned %{{.*}} = %c0_i64 to %c4_i64 step %c1_i64
simt.kernel @inclusive attributes {tile} {
  %start = arith.constant 3 : i64
  %bound = arith.constant 9 : i64
  %step = arith.constant 2 : i64
  %last = scf.while (%j = %start) : (i64) -> i64 {
    %more = arith.cmpi sle, %j, %bound : i64
    scf.condition(%more) %j : i64
  } do {
  ^bb0(%j: i64):
    tile.place [%j]
    %next = arith.addi %j, %step : i64
    scf.yield %next : i64
  }
  simt.return
}

// 9, 7 and 5.
// CHECK-LABEL: @falling
// CHECK:       scf.for unsigned %{{.*}} = %c0_i64 to %c3_i64 step %c1_i64
simt.kernel @falling attributes {tile} {
  %start = arith.constant 9 : i64
  %bound = arith.constant 3 : i64
  %step = arith.constant -2 : i64
  %last = scf.while (%j = %start) : (i64) -> i64 {
    %more = arith.cmpi sgt, %j, %bound : i64
    scf.condition(%more) %j : i64
  } do {
  ^bb0(%j: i64):
    tile.place [%j]
    %next = arith.addi %j, %step : i64
    scf.yield %next : i64
  }
  simt.return
}

// An unsigned counter may wrap past its bound.
// CHECK-LABEL: @wrapping
// CHECK:       scf.while
simt.kernel @wrapping attributes {tile} {
  %start = arith.constant 3 : i64
  %bound = simt.block_id x
  %step = arith.constant 2 : i64
  %last = scf.while (%j = %start) : (i64) -> i64 {
    %more = arith.cmpi ule, %j, %bound : i64
    scf.condition(%more) %j : i64
  } do {
  ^bb0(%j: i64):
    tile.place [%j]
    %next = arith.addi %j, %step : i64
    scf.yield %next : i64
  }
  simt.return
}

// CHECK-LABEL: @indices
// CHECK:       %[[START:.*]] = tile.iota
// CHECK:       scf.for %[[K:[^ ]*]] =
// CHECK-NOT:     iter_args
// CHECK:         %[[DONE:.*]] = arith.trunci %[[K]]
// CHECK:         %[[GROWTH:.*]] = arith.muli %[[DONE]], %c32_i32
// CHECK:         %[[PRESENT:.*]] = tile.map [32](%[[START]])
// CHECK:           arith.addi %{{.*}}, %[[GROWTH]]
// CHECK:         tile.store %[[PRESENT]]
simt.kernel @indices attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 32>, tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 1024>} : !out
  %n = simt.extent %out, 0 : !out
  %first = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %width = arith.constant 32 : i32
  %start = tile.iota 0 : !row
  %last = scf.for %k = %first to %n step %step iter_args(%row = %start) -> !row : i64 {
    tile.store %row, %out[%k] : !row, !out
    %next = tile.map [32] (%row) : (!row) -> !row {
    ^bb0(%x: i32):
      %y = arith.addi %x, %width : i32
      tile.yield %y : i32
    }
    scf.yield %next : !row
  }
  simt.return
}
