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
