// Each pass that builds the form with TMA, after those before it.
// RUN: kernelc-opt %s -tile-specialize -tile-add-tma-form -o %t.marked
// RUN: FileCheck %s --check-prefix=FORM < %t.marked
// RUN: kernelc-opt %t.marked -tile-assign-layouts -tile-schedule -o %t.scheduled
// RUN: FileCheck %s --check-prefix=SCHEDULE < %t.scheduled
// RUN: kernelc-opt %t.scheduled -tile-persist -o %t.persistent
// RUN: FileCheck %s --check-prefix=PERSIST < %t.persistent
// RUN: kernelc-opt %t.persistent -tile-plan-memory -o %t.planned
// RUN: FileCheck %s --check-prefix=MEMORY < %t.planned
// RUN: kernelc-opt %t.planned -tile-validate -tile-split-roles -o %t.split
// RUN: FileCheck %s --check-prefix=ROLES < %t.split
// RUN: kernelc-opt %t.split -tile-to-simt -tile-insert-barriers -o %t.lowered
// RUN: FileCheck %s --check-prefix=SIMT < %t.lowered
// RUN: kernelc-opt %t.lowered -tile-lower-roles -o %t.warps
// RUN: FileCheck %s --check-prefix=WARPS < %t.warps
// RUN: kernelc-opt %t.warps -simt-number-sites -simt-to-nvvm | FileCheck %s --check-prefix=PTX

!in = !simt.buffer<input, ?x? of 2>
!out = !simt.buffer<tile, ?x? of 4>
!left = !tile.tile<128x64 of f16>
!right = !tile.tile<64x64 of f16>
!sum = !tile.tile<128x64 of f32>

// It takes the dense form's place.
// FORM-NOT:   $dense
// FORM-LABEL: @gemm$tma
// FORM-SAME:    block = array<i32: 256, 1, 1>
// FORM-SAME:    tile.form = #tile.form<tma>
// FORM-COUNT-2: tile.load {{.*}}{fetcher = #tile.fetcher<threads = 0>}
// FORM:         tile.mma {{.*}}{warpgroups}
// FORM-NOT:   $dense
// FORM-LABEL: simt.kernel @gemm attributes
// FORM-NOT:     fetcher
// FORM-NOT:     warpgroups
// FORM-LABEL: @chain$tma

// Both operands share a slot, which is held until the product after the one that reads it has begun.
// SCHEDULE-LABEL: @gemm$tma
// SCHEDULE:      %[[CHANNEL:.*]] = tile.channel "a" of 24576 {slots = 2 : i32}
// SCHEDULE:      %[[LOOP:[^ ]*]] = scf.for
// SCHEDULE-NEXT:   %[[FREE:.*]] = tile.reserve %[[CHANNEL]] expects 24576
// SCHEDULE-NEXT:   tile.fetch {{.*}} to %[[CHANNEL]][%[[FREE]]] + 0
// SCHEDULE-NEXT:   tile.fetch {{.*}} to %[[CHANNEL]][%[[FREE]]] + 16384
// SCHEDULE-NEXT:   tile.commit %[[CHANNEL]][%[[FREE]]]
// SCHEDULE-NEXT:   %[[FULL:.*]] = tile.acquire %[[CHANNEL]]
// SCHEDULE-NEXT:   %[[LEFT:.*]] = tile.staged %[[CHANNEL]][%[[FULL]]] + 0
// SCHEDULE-NEXT:   %[[RIGHT:.*]] = tile.staged %[[CHANNEL]][%[[FULL]]] + 16384
// SCHEDULE-NEXT:   tile.mma %[[LEFT]], %[[RIGHT]], {{.*}}{async, warpgroups}
// SCHEDULE-NEXT:   tile.await 1{{$}}
// SCHEDULE-NEXT:   tile.release %[[CHANNEL]] keep 1
// SCHEDULE:      %[[DONE:.*]] = tile.await 0 (%[[LOOP]] :
// SCHEDULE-NEXT: tile.release %[[CHANNEL]] keep 0
// SCHEDULE-NEXT: scf.yield %[[DONE]]

// The left operand is the larger, so neighbours in a row share it.
// PERSIST-LABEL: @gemm$tma
// PERSIST-SAME:  tile.persistent = 1
// PERSIST:       scf.for unsigned
// PERSIST:         tile.place[%[[ROW:.*]], %[[COLUMN:.*]]]
// PERSIST:         tile.fetch %{{.*}}[%[[ROW]], {{.*}} by <threads = 0> {multicast} :
// PERSIST:         tile.fetch %{{.*}}, %[[COLUMN]]] {{.*}} by <threads = 0> :

// MEMORY-LABEL: @gemm$tma
// MEMORY-SAME:  tile.shared_bytes = 229376
// MEMORY:       tile.channel "a" of 24576 {slots = 8 : i32, tile.scratch = #tile.range<begin = 32768, bytes = 196608>}
// MEMORY:       tile.store {{.*}}{boxes = #tile.boxes<extents = [16, 32], buffers = 2>, tile.scratch = #tile.range<begin = 0, bytes = 32768>}

// ROLES-LABEL: @gemm$tma
// ROLES:      %[[CHANNEL:.*]] = tile.channel
// ROLES:      tile.roles [256, 1] {
// ROLES-NOT:    tile.{{reserve|fetch}}
// ROLES:        tile.acquire %[[CHANNEL]]
// ROLES:        tile.await 1
// ROLES-NEXT:   tile.release %[[CHANNEL]] keep 1
// ROLES:        tile.await 0
// ROLES-NEXT:   tile.release %[[CHANNEL]] keep 0
// ROLES:        tile.store
// ROLES:      }, {
// ROLES-NOT:    tile.mma
// ROLES:        %[[SLOT:.*]] = tile.reserve %[[CHANNEL]] expects 24576
// ROLES-NEXT:   tile.fetch {{.*}} to %[[CHANNEL]][%[[SLOT]]] + 0
// ROLES-NEXT:   tile.fetch {{.*}} to %[[CHANNEL]][%[[SLOT]]] + 16384
// ROLES-NOT:    tile.{{acquire|mma|release|store}}
// ROLES:      simt.return

// SIMT-LABEL: @gemm$tma
// SIMT:          simt.shared "scratch" align 1024 {{.*}}229376 of 1>
// SIMT-COUNT-16: simt.mbarrier_init
// SIMT-NOT:      simt.mbarrier_init
// SIMT:          simt.barrier cluster relaxed
// SIMT:          simt.mbarrier_wait
// SIMT:          simt.warpgroup_mma commit f16(
// SIMT-SAME:       a_layout = #simt.matrix_layout<row_bytes = 128, leading_bytes = 16, stride_bytes = 1024, transposed = false>
// SIMT-SAME:       b_layout = #simt.matrix_layout<row_bytes = 128, leading_bytes = 16, stride_bytes = 1024, transposed = true>
// SIMT:          simt.warpgroup_wait 1
// SIMT:          simt.mbarrier_arrive
// SIMT:          simt.tensor_wait 0
// SIMT:          simt.proxy_fence
// SIMT:          simt.tensor_store %{{.*}} [16, 32]
// SIMT:          simt.tensor_store commit

// WARPS-LABEL: @gemm$tma
// WARPS-SAME:  block = array<i32: 384, 1, 1>
// WARPS-NOT:   tile.roles
// WARPS:       simt.set_registers grow 232
// WARPS:       simt.warpgroup_mma
// WARPS:       simt.set_registers 40
// WARPS:       simt.elect
// WARPS: arith.subi %c24576
// WARPS: simt.mbarrier_arrive {{.*}} expects %
// WARPS:       simt.tensor_load multicast {{.*}} [128, 64] {{.*}} cut %

// PTX-LABEL: @gemm$tma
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

// The second product runs an iteration late, under the map.
// SCHEDULE-LABEL: @chain$tma
// SCHEDULE:      scf.if
// SCHEDULE:        tile.mma {{.*}}{async, warpgroups}
// SCHEDULE-NEXT:   tile.await 0
// SCHEDULE:        scf.for {{.*}} iter_args(%[[SUM:[^ ]*]] = {{.*}}, %[[PREVIOUS:[^ ]*]] = {{.*}}, %[[WEIGHTS:[^ ]*]] =
// SCHEDULE:          tile.acquire %[[KEYS:.*]]
// SCHEDULE:          tile.turn
// SCHEDULE-NEXT:     %[[SCORES:.*]] = tile.mma {{.*}}{async, warpgroups}
// SCHEDULE-NEXT:     tile.reserve %[[VALUES:.*]] expects
// SCHEDULE-NEXT:     tile.fetch %{{.*}}[%[[PREVIOUS]],
// SCHEDULE:          %[[VALUE:.*]] = tile.staged %[[VALUES]][
// SCHEDULE-NEXT:     %[[LATE:.*]] = tile.mma %[[WEIGHTS]], %[[VALUE]], %[[SUM]] {async, warpgroups}
// SCHEDULE-NEXT:     tile.turn ends
// SCHEDULE-NEXT:     tile.await 1 (%[[SCORES]] :
// SCHEDULE-NEXT:     tile.release %[[KEYS]] keep 0
// SCHEDULE-NEXT:     tile.map
// SCHEDULE:          tile.await 0 (%[[LATE]] :
// SCHEDULE-NEXT:     tile.release %[[VALUES]] keep 0
// SCHEDULE-NEXT:     scf.yield
// SCHEDULE:        tile.mma {{.*}}{async, warpgroups}
// SCHEDULE-NEXT:   tile.await 0

// The loads before, in and after the loop share their channels. Two slots are enough for the query.
// MEMORY-LABEL:   @chain$tma
// MEMORY:         tile.channel "a" of 16384 {slots = 2 :
// MEMORY-COUNT-2: tile.channel "{{a|b}}" of 8192 {slots = 8 :
// MEMORY-NOT:     tile.channel

// WARPS-LABEL: @chain$tma
// WARPS:       simt.named_barrier arrive %{{.*}}, 256
// WARPS:       simt.named_barrier %{{.*}}, 256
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
