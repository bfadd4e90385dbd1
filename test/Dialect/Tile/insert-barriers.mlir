// RUN: kernelc-opt %s -tile-insert-barriers | FileCheck %s --implicit-check-not=simt.barrier
// A constant names each touch, since the pass removes them.

!out = !simt.buffer<tile, ? of 4>
!array = !simt.buffer<shared, 1024 of 1>

// CHECK-LABEL: @patterns
// CHECK:      constant 3
// CHECK-NEXT: simt.barrier block
simt.kernel @patterns attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 : !out
  tile.touch writes %out {pattern = 1 : i32} : !out
  %2 = arith.constant 2 : i32
  tile.touch %out {pattern = 1 : i32} : !out
  %3 = arith.constant 3 : i32
  tile.touch %out {pattern = 2 : i32} : !out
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
  %array = simt.shared "array" align 16 : !array
  %n = ub.poison : i32
  scf.for %i = %n to %n step %n : i32 {
    tile.touch writes %array : !array
    %2 = arith.constant 2 : i32
    tile.touch %array : !array
  }
  simt.return
}

// The barrier in the branch may not have run. Afterwards, the second array takes the first's place.
// CHECK-LABEL: @branch
// CHECK:      simt.shared {{.*}}<shared, 1024 of 1>
// CHECK:      scf.if
// CHECK-NEXT:   simt.barrier block
// CHECK:      constant 3
// CHECK-NEXT: simt.barrier block
// CHECK:      constant 4
// CHECK-NEXT: simt.barrier block
simt.kernel @branch attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %first = simt.shared "first" align 16 : !array
  %second = simt.shared "second" align 16 : !array
  %taken = ub.poison : i1
  tile.touch writes %first : !array
  scf.if %taken {
    tile.touch %first : !array
  }
  %3 = arith.constant 3 : i32
  tile.touch %first : !array
  %4 = arith.constant 4 : i32
  tile.touch writes %second : !array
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
