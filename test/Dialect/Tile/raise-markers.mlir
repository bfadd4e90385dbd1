// RUN: kernelc-opt %s -tile-raise-markers | FileCheck %s

// A handle's type spreads through the loop, and only what varies goes into the body.
// CHECK: %[[COUNTS:.*]] = tile.iota 0 : !tile.tile<8 of i32>
// CHECK: scf.for {{.*}} iter_args(%[[CARRIED:.*]] = %[[COUNTS]]) -> (!tile.tile<8 of i32>)
// CHECK:   arith.muli
// CHECK:   tile.map [8]{{ ?}}(%[[CARRIED]])
// CHECK:     arith.xori
// CHECK:     tile.yield
// CHECK: tile.store
// CHECK-NOT: tile.marker
simt.kernel @k attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 8>} : !simt.buffer<tile, ? of 4>
  %n = simt.extent %out, 0 : !simt.buffer<tile, ? of 4>
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %map = arith.constant 0 : i32
  %axis = arith.constant 0 : i32
  %int = arith.constant 4 : i32
  %eight_ints = arith.constant 0x194 : i64
  %counts = tile.marker "iota"(%eight_ints, %axis) : (i64, i32) -> i64
  %last = scf.for %i = %zero to %n step %one iter_args(%carried = %counts) -> i64 : i64 {
    tile.marker "begin"(%map, %eight_ints, %axis) : (i32, i64, i32) -> ()
    %element = tile.marker "element"(%carried) : (i64) -> i64
    %square = arith.muli %i, %i : i64
    %mixed = arith.xori %element, %square : i64
    %next = tile.marker "result"(%int, %mixed) : (i32, i64) -> i64
    tile.marker "end"() : () -> ()
    scf.yield %next : i64
  }
  tile.marker "store"(%out, %zero, %zero, %zero, %zero, %zero, %last)
      : (!simt.buffer<tile, ? of 4>, i64, i64, i64, i64, i64, i64) -> ()
  simt.return
}
