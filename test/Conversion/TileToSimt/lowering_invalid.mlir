// An op that the lowering does not know neither becomes zeros nor vanishes.
// RUN: kernelc-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect --tile-to-simt

simt.kernel @k attributes {block = array<i32: 32, 1, 1>, tile} {
  // expected-error @+1 {{has no lowering from tiles to threads}}
  %t = "other.make"() : () -> !tile.tile<1 of f32, #tile.registers<[], [0, 0, 0, 0, 0]>>
  %v = tile.item %t : !tile.tile<1 of f32, #tile.registers<[], [0, 0, 0, 0, 0]>> -> f32
  simt.return
}

// -----

simt.kernel @k attributes {block = array<i32: 32, 1, 1>, tile} {
  %t = tile.iota 0 : !tile.tile<32 of i32, #tile.registers<[], [1, 2, 4, 8, 16]>>
  // expected-error @+1 {{has no lowering from tiles to threads}}
  "other.use"(%t) : (!tile.tile<32 of i32, #tile.registers<[], [1, 2, 4, 8, 16]>>) -> ()
  simt.return
}

// -----

simt.kernel @k attributes {block = array<i32: 32, 1, 1>, tile} {
  // expected-error @+1 {{has no lowering from tiles to threads}}
  tile.marker "end"() : () -> ()
  simt.return
}

// -----

// Nor does a tile without a layout.
simt.kernel @k attributes {block = array<i32: 32, 1, 1>, tile} {
  // expected-error @+1 {{has no lowering from tiles to threads}}
  %t = tile.iota 0 : !tile.tile<32 of i32>
  simt.return
}
