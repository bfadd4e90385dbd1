// RUN: kernelc-opt %s -tile-insert-barriers | FileCheck %s --implicit-check-not=simt.barrier
// A constant names each touch, since the pass removes them.

!out = !simt.buffer<tile, ? of 4>
#low = #tile.range<begin = 0, bytes = 1024>
#middle = #tile.range<begin = 512, bytes = 1024>
#high = #tile.range<begin = 1024, bytes = 1024>

// CHECK-LABEL: @patterns
// CHECK:      constant 3
// CHECK-NEXT: simt.barrier block
simt.kernel @patterns attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 : !out
  tile.touch writes %out : !out {pattern = 1 : i32}
  %2 = arith.constant 2 : i32
  tile.touch %out : !out {pattern = 1 : i32}
  %3 = arith.constant 3 : i32
  tile.touch %out : !out {pattern = 2 : i32}
  %4 = arith.constant 4 : i32
  tile.touch %out : !out
  simt.return
}

// One turn's read comes before the next turn's write.
// CHECK-LABEL: @loop
// CHECK:      scf.for
// CHECK-NEXT:   simt.barrier block
// CHECK-NEXT:   constant 2
// CHECK-NEXT:   simt.barrier block
simt.kernel @loop attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %n = ub.poison : i32
  scf.for %i = %n to %n step %n : i32 {
    tile.touch writes {range = #low}
    %2 = arith.constant 2 : i32
    tile.touch {range = #low}
  }
  simt.return
}

// The barrier in the branch may not have run. Afterwards, another range takes some of the same bytes.
// CHECK-LABEL: @branch
// CHECK:      scf.if
// CHECK-NEXT:   simt.barrier block
// CHECK:      constant 3
// CHECK-NEXT: simt.barrier block
// CHECK:      constant 4
// CHECK-NEXT: simt.barrier block
simt.kernel @branch attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %taken = ub.poison : i1
  tile.touch writes {range = #low}
  scf.if %taken {
    tile.touch {range = #low}
  }
  %3 = arith.constant 3 : i32
  tile.touch {range = #low}
  %4 = arith.constant 4 : i32
  tile.touch writes {range = #middle}
  simt.return
}

// Both reads come after the barrier that the second one needs, so the last write needs another.
// CHECK-LABEL: @together
// CHECK:      constant 2
// CHECK-NEXT: simt.barrier block
// CHECK-NEXT: constant 3
// CHECK-NEXT: simt.barrier block
simt.kernel @together attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %left = simt.slice "left" number 0 at 0 + 0 align 4 : !out
  %right = simt.slice "right" number 1 at 1 + 0 align 4 : !out
  tile.touch writes %right : !out
  %2 = arith.constant 2 : i32
  tile.touch %left : !out
  tile.touch %right : !out
  %3 = arith.constant 3 : i32
  tile.touch writes %left : !out
  simt.return
}

// CHECK-LABEL: @disjoint
// CHECK:      constant 3
// CHECK-NEXT: simt.barrier block
simt.kernel @disjoint attributes {tile} {
  tile.touch writes {range = #low}
  %2 = arith.constant 2 : i32
  tile.touch writes {range = #high}
  %3 = arith.constant 3 : i32
  tile.touch {range = #high}
  simt.return
}
