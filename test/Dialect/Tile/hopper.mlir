// Each pass that builds the form for Hopper, after those before it.
// RUN: kernelc-opt %s -tile-specialize -tile-add-hopper-form -o %t.marked
// RUN: FileCheck %s --check-prefix=FORM < %t.marked
// RUN: kernelc-opt %t.marked -tile-overlap-products | FileCheck %s --check-prefix=OVERLAP
// RUN: kernelc-opt %t.marked -tile-persist | FileCheck %s --check-prefix=PERSIST
// RUN: kernelc-opt %t.marked -tile-split-roles | FileCheck %s --check-prefix=AT-ONCE
// RUN: kernelc-opt %t.marked -tile-overlap-products -tile-persist -tile-split-roles -o %t.split
// RUN: FileCheck %s --check-prefix=ROLES < %t.split
// RUN: kernelc-opt %t.split -tile-to-simt -tile-insert-barriers -o %t.lowered
// RUN: FileCheck %s --check-prefix=SIMT < %t.lowered
// RUN: kernelc-opt %t.lowered -tile-lower-rings -o %t.rings
// RUN: FileCheck %s --check-prefix=RINGS < %t.rings
// RUN: kernelc-opt %t.rings -simt-number-sites -simt-to-nvvm | FileCheck %s --check-prefix=PTX

!in = !simt.buffer<input, ?x? of 2>
!out = !simt.buffer<tile, ?x? of 4>
!left = !tile.tile<128x64 of f16>
!right = !tile.tile<64x64 of f16>
!sum = !tile.tile<128x64 of f32>

// FORM-LABEL: @gemm$hopper
// FORM-SAME:    block = array<i32: 256, 1, 1>
// FORM-COUNT-2: tile.load {{.*}}{fetched}
// FORM:         tile.mma {{.*}}{warpgroups}
// FORM-LABEL: @gemm$dense
// FORM-NOT:     fetched
// FORM-LABEL: @chain$hopper

// OVERLAP-LABEL: @gemm$hopper
// OVERLAP:      %[[LOOP:.*]] = scf.for
// OVERLAP:        tile.mma {{.*}}{async, warpgroups}
// OVERLAP-NEXT:   tile.await 1 ()
// OVERLAP:      %[[DONE:.*]] = tile.await 0 (%[[LOOP]])
// OVERLAP-NEXT: scf.yield %[[DONE]]

// The left operand is the larger, so neighbours in a row share it.
// PERSIST-LABEL: @gemm$hopper
// PERSIST-SAME:  tile.paired_axis = 1
// PERSIST:       scf.for unsigned
// PERSIST:         tile.place[%[[ROW:.*]], %[[COLUMN:.*]]]
// PERSIST:         tile.load %{{.*}}[%[[ROW]], {{.*}}{fetched, multicast}
// PERSIST:         tile.load %{{.*}}, %[[COLUMN]]] {{.*}}{fetched}

// AT-ONCE-LABEL: @gemm$hopper
// AT-ONCE:      tile.mma
// AT-ONCE-NEXT: tile.release %{{.*}} keep 0

// ROLES-LABEL: @gemm$hopper
// ROLES:      %[[RING:.*]] = simt.shared {{.*}}tile.ring = array<i32: 2, 2>} : {{.*}}24576 of 1>
// ROLES:        tile.acquire %[[RING]]
// ROLES:        tile.await 1
// ROLES-NEXT:   tile.release %[[RING]] keep 1
// ROLES:      tile.await 0
// ROLES-NEXT: tile.release %[[RING]] keep 0
// ROLES:      producer
// ROLES-NOT:    tile.mma
// ROLES:        tile.reserve %[[RING]], 24576
// ROLES-NEXT:   tile.fetch {{.*}} to %[[RING]] + 0
// ROLES-NEXT:   tile.fetch {{.*}} to %[[RING]] + 16384
// ROLES-NOT:    tile.store
// ROLES:      simt.return

// SIMT-LABEL: @gemm$hopper
// SIMT:      simt.warpgroup_mma commit f16(
// SIMT-SAME:   a_layout = #simt.matrix_layout<row_bytes = 128, leading_bytes = 16, stride_bytes = 1024, transposed = false>
// SIMT-SAME:   b_layout = #simt.matrix_layout<row_bytes = 128, leading_bytes = 16, stride_bytes = 1024, transposed = true>
// SIMT:      simt.tensor_wait 0
// SIMT:      simt.proxy_fence
// SIMT:      simt.tensor_store %{{.*}} [16, 32]
// SIMT:      simt.tensor_store commit

// RINGS-LABEL: @gemm$hopper
// RINGS-SAME:     block = array<i32: 384, 1, 1>
// RINGS:          simt.shared "a" {{.*}}196608 of 1>
// RINGS-COUNT-16: simt.mbarrier_init
// RINGS:          simt.barrier cluster relaxed
// RINGS:          simt.set_registers grow 232
// RINGS:          simt.set_registers 40
// RINGS:          simt.mbarrier_arrive {{.*}} expects %c24576
// RINGS:          simt.tensor_load multicast {{.*}} [64, 64]
// RINGS-NOT:      @gemm$dense

// PTX-LABEL: @gemm$hopper
// PTX-SAME:  nvvm.grid_constant
// PTX:       wgmma.fence{{.*}}wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16{{.*}}commit_group
simt.kernel @gemm attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8, 8>, param_sizes = array<i32: 48, 48, 48>, source_name = "gemm", tile} {
  %c = simt.slice "c" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 128, 64>} : !out
  %a = simt.slice "a" number 1 at 1 + 0 align 2 : !in
  %b = simt.slice "b" number 2 at 2 + 0 align 2 : !in
  %n = simt.extent %a, 1 : !in
  %first = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %zero = arith.constant 0 : i16
  %row = tile.index %c, 0 : !out
  %column = tile.index %c, 1 : !out
  %start = ub.poison : !sum
  %total = scf.for %k = %first to %n step %step iter_args(%sum = %start) -> !sum : i64 {
    %left = tile.load %a[%row, %k] pad %zero : !in, i16 -> !left
    %right = tile.load %b[%k, %column] pad %zero : !in, i16 -> !right
    %next = tile.mma %left, %right, %sum : !left, !right, !sum
    scf.yield %next : !sum
  }
  tile.store %total, %c[%first, %first] : !sum, !out
  simt.return
}

// OVERLAP-LABEL: @chain$hopper
// OVERLAP:      scf.if
// OVERLAP:        tile.mma {{.*}}{warpgroups}
// OVERLAP:        scf.for {{.*}} iter_args(%[[SUM:[^ ]*]] = {{.*}}, %[[PREVIOUS:[^ ]*]] = {{.*}}, %[[WEIGHTS:[^ ]*]] =
// OVERLAP:          tile.turn
// OVERLAP-NEXT:     %[[SCORES:.*]] = tile.mma {{.*}}{async, warpgroups}
// OVERLAP-NEXT:     %[[VALUE:.*]] = tile.load %{{.*}}[%[[PREVIOUS]],
// OVERLAP-NEXT:     %[[LATE:.*]] = tile.mma %[[WEIGHTS]], %[[VALUE]], %[[SUM]] {async, warpgroups}
// OVERLAP-NEXT:     tile.turn ends
// OVERLAP-NEXT:     tile.await 1 (%[[SCORES]])
// OVERLAP-NEXT:     tile.await 0 (%[[LATE]])
// OVERLAP-NEXT:     tile.map
// OVERLAP:        tile.mma {{.*}}{warpgroups}

// The loads before, in and after the loop share their rings.
// ROLES-LABEL: @chain$hopper
// ROLES-COUNT-3: simt.shared
// ROLES-NOT:     simt.shared

// RINGS-LABEL: @chain$hopper
// RINGS:         simt.named_barrier arrive %{{.*}}, 256
simt.kernel @chain attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8, 8>, param_sizes = array<i32: 48, 48, 48>, source_name = "chain", tile} {
  %c = simt.slice "c" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 128, 64>} : !out
  %a = simt.slice "a" number 1 at 1 + 0 align 2 : !in
  %b = simt.slice "b" number 2 at 2 + 0 align 2 : !in
  %n = simt.extent %a, 1 : !in
  %first = arith.constant 0 : i64
  %step = arith.constant 1 : i64
  %zero = arith.constant 0 : i16
  %start = ub.poison : !sum
  %query = tile.load %a[%first, %first] pad %zero : !in, i16 -> !left
  %total = scf.for %i = %first to %n step %step iter_args(%sum = %start) -> !sum : i64 {
    %key = tile.load %a[%i, %first] pad %zero : !in, i16 -> !right
    %value = tile.load %b[%i, %first] pad %zero : !in, i16 -> !right
    %scores = tile.mma %query, %key, %start : !left, !right, !sum
    %weights = tile.map [128, 64] (%scores) : (!sum) -> !left {
    ^bb0(%score: f32):
      %half = arith.truncf %score : f32 to f16
      %bits = arith.bitcast %half : f16 to i16
      tile.yield %bits : i16
    }
    %next = tile.mma %weights, %value, %sum : !left, !right, !sum
    scf.yield %next : !sum
  }
  tile.store %total, %c[%first, %first] : !sum, !out
  simt.return
}
