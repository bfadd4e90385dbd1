// Which products stay in flight across iterations. tma-form.mlir has one that runs an iteration late.
// RUN: kernelc-opt %s -tile-specialize -tile-add-tma-form -tile-assign-layouts -tile-schedule \
// RUN:   -tile-validate | FileCheck %s

!in = !simt.buffer<input, ?x? of 2>
!out = !simt.buffer<tile, ?x? of 4>
!left = !tile.tile<128x64 of f16>
!right = !tile.tile<64x128 of f16>
!sum = !tile.tile<128x128 of f32>

// CHECK-LABEL: @both_shared$tma
// CHECK:      %[[LOOP:[^ ]*]] = scf.for
// CHECK:        %[[NEXT:.*]] = tile.mma {{.*}}{async, warpgroups} : !tile.tile<128x64 of f16, #tile.shared
// CHECK-NEXT:   tile.await 1{{$}}
// CHECK-NEXT:   tile.release %{{.*}} keep 1
// CHECK-NEXT:   scf.yield %[[NEXT]] :
// CHECK:      tile.await 0 (%[[LOOP]] :
simt.kernel @both_shared attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 128, 128>} : !out
  %in = simt.slice "in" number 1 at 1 + 0 align 2 : !in
  %n = simt.extent %in, 1 : !in
  %first = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %zero = arith.constant 0 : i16
  %start = ub.poison : !sum
  %total = scf.for %k = %first to %n step %step iter_args(%sum = %start) -> !sum : i64 {
    %left = tile.load %in[%first, %k] pad %zero : !in, i16 -> !left
    %right = tile.load %in[%k, %first] pad %zero : !in, i16 -> !right
    %next = tile.mma %left, %right, %sum : !left, !right, !sum
    scf.yield %next : !sum
  }
  tile.store %total, %out[%first, %first] : !sum, !out
  simt.return
}

// The next iteration would overwrite the registers that the product reads.
// CHECK-LABEL: @left_in_registers$tma
// CHECK:      scf.for
// CHECK:        %[[NEXT:.*]] = tile.mma {{.*}}{async, warpgroups} : !tile.tile<128x64 of f16, #tile.registers
// CHECK-NOT:    scf.yield
// CHECK:        %[[DONE:.*]] = tile.await 0 (%[[NEXT]] :
// CHECK:        scf.yield %[[DONE]]
simt.kernel @left_in_registers attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 128, 128>} : !out
  %in = simt.slice "in" number 1 at 1 + 0 align 2 : !in
  %n = simt.extent %in, 1 : !in
  %first = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %zero = arith.constant 0 : i16
  %start = ub.poison : !sum
  %total = scf.for %k = %first to %n step %step iter_args(%sum = %start) -> !sum : i64 {
    %left = tile.load %in[%first, %k] pad %zero : !in, i16 -> !left
    %right = tile.load %in[%k, %first] pad %zero : !in, i16 -> !right
    %squares = tile.map [128, 64] (%left) : (!left) -> !left {
    ^bb0(%bits: i16):
      %x = arith.bitcast %bits : i16 to f16
      %square = arith.mulf %x, %x : f16
      %result = arith.bitcast %square : f16 to i16
      tile.yield %result : i16
    }
    %next = tile.mma %squares, %right, %sum : !left, !right, !sum
    scf.yield %next : !sum
  }
  tile.store %total, %out[%first, %first] : !sum, !out
  simt.return
}

// The loop reads the sum, so the wait and the release follow the product at once.
// CHECK-LABEL: @sum_is_read$tma
// CHECK:      scf.for
// CHECK:        %[[NEXT:.*]] = tile.mma {{.*}}{async, warpgroups}
// CHECK-NEXT:   tile.turn ends
// CHECK-NEXT:   %[[DONE:.*]] = tile.await 0 (%[[NEXT]] :
// CHECK-NEXT:   tile.release %{{.*}} keep 0
// CHECK-NEXT:   tile.map [128, 128](%[[DONE]])
simt.kernel @sum_is_read attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 128, 128>} : !out
  %in = simt.slice "in" number 1 at 1 + 0 align 2 : !in
  %n = simt.extent %in, 1 : !in
  %first = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %zero = arith.constant 0 : i16
  %start = ub.poison : !sum
  %total = scf.for %k = %first to %n step %step iter_args(%sum = %start) -> !sum : i64 {
    %left = tile.load %in[%first, %k] pad %zero : !in, i16 -> !left
    %right = tile.load %in[%k, %first] pad %zero : !in, i16 -> !right
    %next = tile.mma %left, %right, %sum : !left, !right, !sum
    %squares = tile.map [128, 128] (%next) : (!sum) -> !sum {
    ^bb0(%x: f32):
      %square = arith.mulf %x, %x : f32
      tile.yield %square : f32
    }
    scf.yield %squares : !sum
  }
  tile.store %total, %out[%first, %first] : !sum, !out
  simt.return
}
