// RUN: kernelc-opt %s -mlir-print-op-generic | kernelc-opt | kernelc-opt -mlir-print-local-scope | FileCheck %s

!in = !simt.buffer<input, ?x? of 4>
!out = !simt.buffer<tile, ?x? of 4>
!square = !tile.tile<8x8 of f32>
!shared = !tile.tile<8x8 of f32, #tile.shared<[4, 8, 16, 32, 64, 128]>>
!held = !tile.tile<8x8 of f32, #tile.registers<[1], [2, 4, 8, 16, 32]>>
!rows = !tile.tile<8x1 of i32>
!columns = !tile.tile<8 of i32>
!sums = !simt.buffer<atomic, ?x? of 4>

simt.kernel @all attributes {domain = 3 : i32, param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, source_name = "k", tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 {tile.piece = array<i32: 8, 8>} : !out
  %in = simt.slice "in" number 1 at 1 + 0 align 4 : !in
  %pad = arith.constant 0.0 : f32
  // CHECK: tile.index %{{.*}}, 1 : !simt.buffer<tile, ?x? of 4>
  %i = tile.index %out, 1 : !out
  // CHECK: tile.marker "item"(%{{.*}}) : (i64) -> i64
  %handle = tile.marker "item"(%i) : (i64) -> i64
  // CHECK: tile.iota 1 : !tile.tile<1x2x4x8 of i32>
  %counts = tile.iota 1 : !tile.tile<1x2x4x8 of i32>
  // CHECK: tile.load by_element %{{.*}} pad %{{.*}}, f32 -> !tile.tile<8x8 of f32>
  %a = tile.load by_element %in[%i, %i] pad %pad : !in, f32 -> !square
  // CHECK: tile.permute %{{.*}} [1, 0]
  %b = tile.permute %a [1, 0] : !square -> !square
  // CHECK: tile.mma tf32
  %c = tile.mma tf32 %a, %b, %a : !square, !square, !square
  // CHECK: tile.reshape {{.*}} -> !tile.tile<64 of f32>
  %flat = tile.reshape %c : !square -> !tile.tile<64 of f32>
  // CHECK: tile.reduce 0
  %last = tile.reduce 0 (%flat) : (!tile.tile<64 of f32>) -> !tile.tile<1 of f32> {
  ^bb0(%x: f32, %y: f32):
    tile.yield %y : f32
  }
  // CHECK: tile.item {{.*}} -> f32
  %item = tile.item %last : !tile.tile<1 of f32> -> f32
  // CHECK: tile.map [8, 8]
  %filled = tile.map [8, 8] () : () -> !square {
    tile.yield %item : f32
  }
  // CHECK: tile.scan 1
  %first = tile.scan 1 (%filled) : (!square) -> !square {
  ^bb0(%x: f32, %y: f32):
    tile.yield %x : f32
  }
  // CHECK: tile.touch writes {range = #tile.range<begin = 0, bytes = 1024>}
  tile.touch writes {range = #tile.range<begin = 0, bytes = 1024>}
  // CHECK: tile.touch %{{.*}} : !simt.buffer<tile, ?x? of 4> {pattern = 1 : i32}
  tile.touch %out : !out {pattern = 1 : i32}
  // CHECK: tile.store
  tile.store %first, %out[%i, %i] : !square, !out
  simt.return
}

simt.kernel @indexed attributes {param_alignments = array<i32: 8, 8>, param_sizes = array<i32: 48, 48>, tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !in
  %sums = simt.slice "sums" number 1 at 1 + 0 align 4 : !sums
  %pad = arith.constant 0.0 : f32
  %rows = tile.iota 0 : !rows
  %columns = tile.iota 0 : !columns
  // CHECK: tile.gather {{.*}} {fetcher = #tile.fetcher<threads = 32>, run = #tile.run<length = 8, multiple = 4>}
  %t = tile.gather %in[%rows, %columns] pad %pad {fetcher = #tile.fetcher<threads = 32>, run = #tile.run<length = 8, multiple = 4>}
      : !in, (!rows, !columns), f32 -> !square
  // CHECK: tile.scatter adds {{.*}} {box = array<i64: 8, 8>, boxes = #tile.boxes<extents = [8, 8], buffers = 2, deferred = true>}
  tile.scatter adds %t, %sums[%rows, %columns] {box = array<i64: 8, 8>, boxes = #tile.boxes<extents = [8, 8], buffers = 2, deferred = true>}
      : !square, !sums, (!rows, !columns)
  // CHECK: = tile.scatter adds {{.*}} -> !tile.tile<8x8 of f32>
  %old = tile.scatter adds %t, %sums[%rows, %columns] : !square, !sums, (!rows, !columns) -> !square
  simt.return
}

// CHECK: tile.form = #tile.form<tma>, tile.notes = [#tile.note<text = "plain">, #tile.note<text = "slow", place = loc("k.cpp":1:2)>]
simt.kernel @scheduled attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 48>, tile, tile.form = #tile.form<tma>,
    tile.notes = [#tile.note<text = "plain">, #tile.note<text = "slow", place = loc("k.cpp":1:2)>]} {
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 4 : !in
  %i = arith.constant 0 : i64
  // CHECK: %[[CHANNEL:.*]] = tile.channel "in" of 512 {slots = 4 : i32}
  %channel = tile.channel "in" of 512 {slots = 4 : i32}
  // CHECK: tile.roles [128, 1] {
  tile.roles [128, 1] {
    // CHECK: tile.place[%{{.*}}, %{{.*}}]
    tile.place [%i, %i]
    // CHECK: %[[SLOT:.*]] = tile.acquire %[[CHANNEL]] fences
    %slot = tile.acquire %channel fences
    // CHECK: tile.staged %[[CHANNEL]][%[[SLOT]]] + 256 : !tile.tile<8x8 of f32, #tile.shared<[4, 8, 16, 32, 64, 128]>>
    %t = tile.staged %channel[%slot] + 256 : !shared
    // CHECK: tile.convert {{.*}} -> !tile.tile<8x8 of f32, #tile.registers<[1], [2, 4, 8, 16, 32]>>
    %held = tile.convert %t : !shared -> !held
    // CHECK: tile.turn{{$}}
    tile.turn
    // CHECK: %[[SUM:.*]] = tile.mma {{.*}} {async, warpgroups}
    %sum = tile.mma %t, %t, %held {async, warpgroups} : !shared, !shared, !held
    // CHECK: tile.turn ends
    tile.turn ends
    // CHECK: tile.await 1{{$}}
    tile.await 1
    // CHECK: tile.await 0 (%[[SUM]] : {{.*}}) -> {{.*}} reads(%{{.*}}) {pinned}
    %done = tile.await 0 (%sum : !held) -> !held reads(%t : !shared) {pinned}
    // CHECK: tile.release %[[CHANNEL]] keep 0 fences
    tile.release %channel keep 0 fences
  }, {
    // CHECK: %[[FREE:.*]] = tile.reserve %[[CHANNEL]] expects 256
    %slot = tile.reserve %channel expects 256
    // CHECK: tile.fetch by_element {{.*}} to %[[CHANNEL]][%[[FREE]]] + 256 as !tile.tile<8x8 of f32> by <threads = 0> {multicast}
    tile.fetch by_element %in[%i, %i] to %channel[%slot] + 256 as !square by <threads = 0> {multicast} : !in, i64, i64
    // CHECK: tile.commit %[[CHANNEL]][%[[FREE]]]
    tile.commit %channel[%slot]
  }
  simt.return
}
