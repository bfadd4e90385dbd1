// Ops print as they parse, and fold where the contract or a table fixes their result.
// RUN: kernelc-opt %s | kernelc-opt | FileCheck %s
// RUN: kernelc-opt %s --mlir-print-op-generic | kernelc-opt --canonicalize | FileCheck %s --check-prefix=FOLD

!matrix = !simt.buffer<input, ?x? of 4>
!counts = !simt.buffer<atomic, ? of 4>
!tile = !simt.buffer<shared, 32x33 of 4>
!bytes = !simt.buffer<shared, 1024 of 1>

// CHECK-LABEL: simt.kernel @every_op attributes {domain = 2 : i32
simt.kernel @every_op attributes {domain = 2 : i32, param_sizes = array<i32: 48, 40>,
                                  param_alignments = array<i32: 8, 8>} {
  %zero = arith.constant 0 : i64
  // CHECK: simt.slice "a" number 0 at 0 + 0 dense aligned align 4 : !simt.buffer<input, ?x? of 4>
  %a = simt.slice "a" number 0 at 0 + 0 dense aligned align 4 : !matrix
  %h = simt.slice "args.h" number 1 at 1 + 8 align 4 : !counts
  // CHECK: simt.param "args" at 1 aggregate align 8 : !simt.buffer<param, 40>
  %args = simt.param "args" at 1 aggregate align 8 : !simt.buffer<param, 40>
  // CHECK: simt.shared "tile" align 4 : !simt.buffer<shared, 32x33 of 4>
  %tile = simt.shared "tile" align 4 : !tile
  // CHECK: simt.local "window" align 4 : !simt.buffer<local, 36>
  %window = simt.local "window" align 4 : !simt.buffer<local, 36>
  %t = simt.thread_id x
  // CHECK: %[[I:.*]] = simt.block_id y
  %i = simt.block_id y
  // CHECK: %[[N:.*]] = simt.extent %{{.*}}, 1
  %n = simt.extent %a, 1 : !matrix
  %inside = arith.cmpi ult, %i, %n : i64
  // CHECK: simt.require %{{.*}}, "i < n"
  simt.require %inside, "i < n"
  // CHECK: simt.check %{{.*}}, index "'a'" (%[[I]], %[[N]])
  simt.check %inside, index "'a'" (%i, %n)
  // CHECK: simt.load %{{.*}}[%{{.*}}, %[[I]]] + %{{.*}} align 4 : {{.*}}, f32
  %x = simt.load %a[%zero, %i] + %zero align 4 : !matrix, f32
  // CHECK: simt.math "expf"(%{{.*}}) : (f32) -> f32
  %y = simt.math "expf"(%x) : (f32) -> f32
  simt.store %y, %tile[%i, %i] + %zero align 4 : !tile, f32
  // CHECK: simt.atomic_update add {{.*}} monotonic device
  %old = simt.atomic_update add %t, %h[%i] + %zero align 4 monotonic device : !counts, i32
  // CHECK: simt.atomic_cas {{.*}} acquire block
  %was = simt.atomic_cas %old, %t, %h[%i] + %zero align 4 acquire block : !counts, i32
  // CHECK: simt.fence release system
  simt.fence release system
  // CHECK: simt.barrier_count
  %busy = simt.barrier_count %inside
  // CHECK: simt.shuffle butterfly
  %other = simt.shuffle butterfly %busy, %t : i32
  simt.return
}

// CHECK-LABEL: simt.kernel @from_cuda attributes {cuda_extents = array<i32: 128, 1, 1, 0, 1, 1>
simt.kernel @from_cuda attributes {cuda_extents = array<i32: 128, 1, 1, 0, 1, 1>,
                                   param_sizes = array<i32: 16>, param_alignments = array<i32: 8>} {
  // CHECK: {fields = [#simt.field<"image.width" at 8>]}
  %image = simt.param "image" at 0 align 8 {fields = [#simt.field<"image.width" at 8>]} : !simt.buffer<param, 16>
  // CHECK: simt.shared "s" dynamic align 4 {source_shape = #simt.source_shape<element_bytes = 4, is_array = true, inner_extents = [33]>}
  %s = simt.shared "s" dynamic align 4
      {source_shape = #simt.source_shape<element_bytes = 4, is_array = true, inner_extents = [33]>}
      : !simt.buffer<shared, 66 of 4>
  // CHECK: %[[LANES:.*]] = simt.active_lanes
  %lanes = simt.active_lanes
  // CHECK: %[[ANY:.*]] = simt.any_value
  %any = simt.any_value
  %more = arith.cmpi ult, %any, %lanes : i32
  // CHECK: simt.ballot %{{.*}} mask %[[LANES]]
  %votes = simt.ballot %more mask %lanes
  // CHECK: simt.shuffle down %[[ANY]], %[[ANY]] mask %[[LANES]]
  %other = simt.shuffle down %any, %any mask %lanes : i32
  // CHECK: simt.barrier warp mask %[[LANES]]
  simt.barrier warp mask %lanes
  // CHECK: simt.barrier tile of 64
  simt.barrier tile of 64
  // CHECK: simt.barrier grid {unsafe}
  simt.barrier grid {unsafe}
  scf.for %k = %any to %lanes step %votes : i32 {
    simt.check %more, claim "the lanes agree"
    // CHECK: simt.keep_loop
    simt.keep_loop
    %key = simt.block_id x
    // CHECK: simt.claim_function 3 "it differs" (%{{.*}}) -> (%{{.*}})
    simt.claim_function 3 "it differs" (%key) -> (%key)
  }
  simt.return
}

// CHECK-LABEL: simt.kernel @for_tiles
simt.kernel @for_tiles attributes {param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
  %zero = arith.constant 0 : i64
  %sums = simt.slice "sums" number 0 at 0 + 0 dense aligned align 4 : !counts
  %bytes = simt.shared "bytes" align 1024 : !bytes
  // CHECK: %[[N:.*]] = simt.work_dim x
  %n = simt.work_dim x
  // CHECK: %[[PAIR:.*]] = simt.pair mul bf16 %[[N]], %[[N]]
  %pair = simt.pair mul bf16 %n, %n
  // CHECK: simt.store_matrix %[[PAIR]] to %{{.*}} {transposed}
  simt.store_matrix %pair to %bytes[%zero] {transposed} : !bytes
  // CHECK: simt.async_arrive %{{.*}}[%{{.*}}] : !simt.buffer<shared, 1024 of 1>
  simt.async_arrive %bytes[%zero] : !bytes
  // CHECK: simt.tensor_store commit %{{.*}} [32] from %{{.*}} {adds = f32}
  simt.tensor_store commit %sums[%n] [32] from %bytes[%zero] {adds = f32} : !counts, !bytes
  %run = arith.constant dense<1.0> : vector<4xf32>
  // CHECK: simt.atomic_run adds %{{.*}} : !simt.buffer<atomic, ? of 4>, vector<4xf32>
  simt.atomic_run adds %run, %sums[%zero] : !counts, vector<4xf32>
  simt.return
}

// FOLD-LABEL: @folds_work
// FOLD-NEXT: %[[ONE:.*]] = arith.constant 1 : i32
// FOLD-NEXT: %[[WIDTH:.*]] = simt.work_dim x
// FOLD-NEXT: simt.shuffle up %[[WIDTH]], %[[ONE]]
simt.kernel @folds_work {
  %width = simt.work_dim x
  %depth = simt.work_dim z
  %other = simt.shuffle up %width, %depth : i32
  simt.return
}

// FOLD-LABEL: @folds attributes
// FOLD-DAG: %[[WIDTH:.*]] = arith.constant 64 : i32
// FOLD-DAG: %[[ENTRY:.*]] = arith.constant 258 : i32
// FOLD: simt.check %{{.*}}, trap "first"
// FOLD-NEXT: simt.shuffle up %[[WIDTH]], %[[ENTRY]]
// FOLD-NEXT: simt.return
simt.kernel @folds attributes {block = array<i32: 64, 1, 1>} {
  %one = arith.constant 1 : i64
  %table = simt.table "table" [9, 2, 1, 0, 0] align 1 : !simt.buffer<constant, 5>
  %entry = simt.load %table[] + %one align 1 : !simt.buffer<constant, 5>, i32
  %width = simt.block_dim x
  %depth = simt.grid_dim z
  %flat = arith.cmpi eq, %depth, %one : i64
  simt.check %flat, trap "holds"
  %i = simt.block_id x
  %small = arith.cmpi ult, %i, %one : i64
  simt.check %small, trap "first"
  %t = simt.thread_id x
  %some = arith.cmpi ult, %t, %entry : i32
  scf.if %some {
    simt.check %small, trap "again"
  }
  %other = simt.shuffle up %width, %entry : i32
  simt.return
}
