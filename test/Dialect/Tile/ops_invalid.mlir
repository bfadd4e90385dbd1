// RUN: kernelc-opt %s -split-input-file -verify-diagnostics
// errors.cpp has the mistakes that C++ can make.

// expected-error @+1 {{each a power of two}}
%0 = tile.iota 0 : !tile.tile<6 of i32>

// -----
// expected-error @+1 {{1 to 4 extents}}
%0 = tile.iota 0 : !tile.tile<1x1x1x1x1 of i32>

// -----
// expected-error @+1 {{expected a tile of i32}}
%0 = tile.iota 0 : !tile.tile<8 of f32>

// -----
%0 = tile.iota 0 : !tile.tile<8 of i32>
// expected-error @+1 {{cannot change the element type}}
%1 = tile.reshape %0 : !tile.tile<8 of i32> -> !tile.tile<8 of u32>

// -----
%0 = tile.iota 0 : !tile.tile<2x4 of i32>
// expected-error @+1 {{expected a result of 4x2}}
%1 = tile.permute %0 [1, 0] : !tile.tile<2x4 of i32> -> !tile.tile<2x4 of i32>

// -----
%0 = tile.iota 0 : !tile.tile<2 of i32>
// expected-error @+1 {{expected a tile of one 'i32'}}
%1 = tile.item %0 : !tile.tile<2 of i32> -> i32

// -----
%0 = tile.iota 0 : !tile.tile<2 of i32>
// expected-error @+1 {{expected a body from the tiles' elements to the results'}}
%1 = tile.map [2] (%0) : (!tile.tile<2 of i32>) -> !tile.tile<2 of f32> {
^bb0(%x: i32):
  tile.yield %x : i32
}

// -----
%0 = tile.iota 0 : !tile.tile<2x4 of i32>
// expected-error @+1 {{expected a result of 2x1, but got 1x4}}
%1 = tile.reduce 1 (%0) : (!tile.tile<2x4 of i32>) -> !tile.tile<1x4 of i32> {
^bb0(%x: i32, %y: i32):
  tile.yield %x : i32
}

// -----
%0 = tile.iota 0 : !tile.tile<2x2 of i32>
%1 = ub.poison : !tile.tile<2x2 of f32>
// expected-error @+1 {{cannot add a product of i32 and i32 to f32}}
%2 = tile.mma %0, %0, %1 : !tile.tile<2x2 of i32>, !tile.tile<2x2 of i32>, !tile.tile<2x2 of f32>

// -----
simt.kernel @k attributes {domain = 3 : i32, param_alignments = array<i32: 8>, param_sizes = array<i32: 32>, source_name = "k", tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !simt.buffer<input, ? of 4>
  %i = arith.constant 0 : i64
  %0 = tile.iota 0 : !tile.tile<2 of i32>
  // expected-error @+1 {{cannot be used on '!simt.buffer<input, ? of 4>'}}
  tile.store %0, %in[%i] : !tile.tile<2 of i32>, !simt.buffer<input, ? of 4>
  simt.return
}

// -----
// expected-error @+1 {{expected a layout, but got}}
%0 = ub.poison : !tile.tile<2 of i32, #tile.form<tma>>

// -----
%0 = tile.iota 0 : !tile.tile<2 of i32>
// expected-error @+1 {{expected one tile in two layouts}}
%1 = tile.convert %0 : !tile.tile<2 of i32> -> !tile.tile<2 of i32, #tile.shared<[4]>>

// -----
// expected-error @+1 {{expected either a slice or a range}}
tile.touch writes

// -----
%0 = tile.iota 0 : !tile.tile<2 of i32>
// expected-error @+1 {{expected results like the sums}}
%1 = tile.await 0 (%0 : !tile.tile<2 of i32>) -> !tile.tile<2 of f32>

// -----
%0 = tile.iota 0 : !tile.tile<2 of i32>
// expected-error @+1 {{expected the tiles that were read to be in shared memory}}
tile.await 0 reads(%0 : !tile.tile<2 of i32>)

// -----
// expected-error @+1 {{expected threads for each of at least one role, but got 2 for 1}}
tile.roles [128, 1] {
  tile.turn
}

// -----
simt.kernel @k attributes {tile} {
  // expected-error @+1 {{expected at least one slot}}
  %channel = tile.channel "in" of 16 {slots = 0 : i32}
  simt.return
}

// -----
simt.kernel @k attributes {tile} {
  %channel = tile.channel "in" of 16
  %slot = tile.acquire %channel
  // expected-error @+1 {{expected a tile in shared memory}}
  %0 = tile.staged %channel[%slot] + 0 : !tile.tile<2 of f32>
  simt.return
}

// -----
simt.kernel @k attributes {tile} {
  %channel = tile.channel "in" of 16
  %slot = tile.acquire %channel
  // expected-error @+1 {{expected a channel whose slots have 20 bytes}}
  %0 = tile.staged %channel[%slot] + 12 : !tile.tile<2 of f32, #tile.shared<[4]>>
  simt.return
}

// -----
simt.kernel @k attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 32>, tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !simt.buffer<input, ? of 4>
  %i = arith.constant 0 : i64
  %channel = tile.channel "in" of 16
  %slot = tile.reserve %channel
  // expected-error @+1 {{expected a channel whose slots have 32 bytes}}
  tile.fetch %in[%i] to %channel[%slot] + 16 as !tile.tile<4 of f32> by <threads = 0> : !simt.buffer<input, ? of 4>, i64
  simt.return
}

// -----
simt.kernel @k attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 32>, tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !simt.buffer<input, ? of 4>
  %i = arith.constant 0 : i64
  %channel = tile.channel "in" of 16
  %slot = tile.reserve %channel
  // expected-error @+1 {{expected an index for each axis of the slice}}
  tile.fetch %in[%i, %i] to %channel[%slot] + 0 as !tile.tile<4 of f32> by <threads = 0> : !simt.buffer<input, ? of 4>, i64, i64
  simt.return
}

// -----
simt.kernel @k attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 32>, tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !simt.buffer<input, ? of 4>
  %i = arith.constant 0 : i64
  %channel = tile.channel "in" of 16
  %slot = tile.reserve %channel
  // expected-error @+1 {{expected threads to gather, and the TMA unit to multicast}}
  tile.fetch %in[%i] to %channel[%slot] + 0 as !tile.tile<4 of f32> by <threads = 32> {multicast} : !simt.buffer<input, ? of 4>, i64
  simt.return
}

// -----
simt.kernel @k attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 32>, tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !simt.buffer<input, ? of 4>
  %0 = tile.iota 0 : !tile.tile<2 of i32>
  %channel = tile.channel "in" of 16
  %slot = tile.reserve %channel
  // expected-error @+1 {{expected threads to gather, and the TMA unit to multicast}}
  tile.fetch %in[%0] to %channel[%slot] + 0 as !tile.tile<2 of f32> by <threads = 0> : !simt.buffer<input, ? of 4>, !tile.tile<2 of i32>
  simt.return
}

// -----
simt.kernel @k attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 32>, tile} {
  %in = simt.slice "in" number 0 at 0 + 0 align 4 : !simt.buffer<input, ? of 4>
  %0 = ub.poison : !tile.tile<2 of f32>
  %pad = arith.constant 0.0 : f32
  // expected-error @+1 {{expected indices of integers}}
  %1 = tile.gather %in[%0] pad %pad : !simt.buffer<input, ? of 4>, (!tile.tile<2 of f32>), f32 -> !tile.tile<2 of f32>
  simt.return
}

// -----
simt.kernel @k attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 32>, tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 : !simt.buffer<scatter, ? of 4>
  %0 = tile.iota 0 : !tile.tile<2 of i32>
  // expected-error @+1 {{cannot be used on '!simt.buffer<scatter, ? of 4>'}}
  tile.scatter adds %0, %out[%0] : !tile.tile<2 of i32>, !simt.buffer<scatter, ? of 4>, (!tile.tile<2 of i32>)
  simt.return
}

// -----
simt.kernel @k attributes {param_alignments = array<i32: 8>, param_sizes = array<i32: 32>, tile} {
  %out = simt.slice "out" number 0 at 0 + 0 align 4 : !simt.buffer<scatter, ? of 4>
  %0 = tile.iota 0 : !tile.tile<2 of i32>
  // expected-error @+1 {{expected a result only of an addition}}
  %1 = tile.scatter %0, %out[%0] : !tile.tile<2 of i32>, !simt.buffer<scatter, ? of 4>, (!tile.tile<2 of i32>) -> !tile.tile<2 of i32>
  simt.return
}

// -----
// expected-error @+1 {{expected one of the dialect's attributes, in its place, but got 'tile.warps'}}
simt.kernel @k attributes {tile, tile.warps = "four"} {
  simt.return
}

// -----
simt.kernel @k attributes {tile} {
  // expected-error @+1 {{expected a layout for 2 elements}}
  %0 = tile.iota 0 : !tile.tile<2 of i32, #tile.registers<[1], [2]>>
  simt.return
}

// -----
simt.kernel @k attributes {tile} {
  %0 = tile.iota 0 : !tile.tile<2 of i32>
  // expected-error @+1 {{expected results like each of at least one tile}}
  %1 = tile.join_blocks (%0) : (!tile.tile<2 of i32>) -> !tile.tile<4 of i32> {
  ^bb0(%a: i32, %b: i32):
    tile.yield %a : i32
  }
  simt.return
}
