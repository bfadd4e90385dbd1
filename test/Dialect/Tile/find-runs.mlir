// RUN: kernelc-opt %s -tile-find-runs | FileCheck %s

!in = !simt.buffer<input, ?x? of 4>
!out = !simt.buffer<scatter, ?x? of 4>
!rows = !tile.tile<8x1 of i32>
!columns = !tile.tile<32 of i32>
!values = !tile.tile<8x32 of i32>

simt.kernel @k attributes {param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !in
  %out = simt.slice "out" number 1 at 1 + 0 align 4 : !out
  %first = arith.constant 0 : i64
  %pad = arith.constant 0 : i32
  %rows = tile.iota 0 : !rows
  %columns = tile.iota 0 : !columns

  // CHECK: tile.load by_element {{.*}} -> !tile.tile<8x32 of i32>
  // CHECK: tile.scatter {{.*}} {box = array<i64: 8, 32>, run = #tile.run<length = 32, multiple = 32>}
  %box = tile.gather %in[%rows, %columns] pad %pad : !in, (!rows, !columns), i32 -> !values
  tile.scatter %box, %out[%rows, %columns] : !values, !out, (!rows, !columns)

  // Rows from a table are still runs, but make no box.
  // CHECK: tile.gather {{.*}} {run = #tile.run<length = 32, multiple = 32>}
  // CHECK: tile.scatter {{.*}} {run = #tile.run<length = 32, multiple = 32>}
  %chosen = tile.load %in[%first, %first] pad %pad : !in, i32 -> !rows
  %picked = tile.gather %in[%chosen, %columns] pad %pad : !in, (!rows, !columns), i32 -> !values
  tile.scatter %picked, %out[%chosen, %columns] : !values, !out, (!rows, !columns)

  // CHECK: tile.gather {{.*}} {run = #tile.run<length = 32, multiple = 4>}
  // CHECK: tile.scatter {{.*}} {run = #tile.run<length = 1, multiple = 1>}
  %four = arith.constant 4 : i32
  %shifted = tile.map [32] (%columns) : (!columns) -> !columns {
  ^bb0(%x: i32):
    %y = arith.addi %x, %four : i32
    tile.yield %y : i32
  }
  %later = tile.gather %in[%chosen, %shifted] pad %pad : !in, (!rows, !columns), i32 -> !values
  tile.scatter %later, %out[%columns, %rows] : !values, !out, (!columns, !rows)
  simt.return
}
