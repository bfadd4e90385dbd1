// An op that the lowering does not know neither becomes zeros nor vanishes.
// RUN: kernelc-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect --tile-to-simt

simt.kernel @k attributes {block = array<i32: 32, 1, 1>, tile} {
  // expected-error @+1 {{has no lowering from tiles to threads}}
  %t = "other.make"() : () -> !tile.tile<1 of f32>
  %v = tile.item %t : !tile.tile<1 of f32> -> f32
  simt.return
}

// -----

simt.kernel @k attributes {block = array<i32: 32, 1, 1>, tile} {
  %t = tile.iota 0 : !tile.tile<32 of i32>
  // expected-error @+1 {{has no lowering from tiles to threads}}
  "other.use"(%t) : (!tile.tile<32 of i32>) -> ()
  simt.return
}

// -----

simt.kernel @k attributes {block = array<i32: 32, 1, 1>, tile} {
  // expected-error @+1 {{has no lowering from tiles to threads}}
  tile.marker "end"() : () -> ()
  simt.return
}
