// An op that a device cannot run is an error.
// RUN: kernelc-opt %s --split-input-file --verify-diagnostics --simt-to-nvvm
// RUN: kernelc-opt %s --split-input-file --verify-diagnostics --simt-to-cpu

simt.kernel @k {
  // expected-error @+1 {{has no lowering for this device}}
  simt.barrier tile of 64
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{has no lowering for this device}}
  %v = simt.any_value
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{has no lowering for this device}}
  %v = simt.active_lanes
  simt.return
}
