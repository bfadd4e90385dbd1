// RUN: kernelc-opt %s --simt-verify-limits --verify-diagnostics

// expected-error @+1 {{'greedy' takes 262144 bytes of shared memory, but a block has at most 232448}}
simt.kernel @greedy attributes {source_name = "greedy"} {
  %a = simt.shared "a" align 4 : !simt.buffer<shared, 32768 of 4>
  %b = simt.shared "b" align 4 : !simt.buffer<shared, 32768 of 4>
  simt.return
}

simt.kernel @ragged attributes {source_name = "ragged", block = array<i32: 48, 1, 1>} {
  // expected-error @+1 {{the block of 'ragged' has 48 threads, which is no multiple of 32}}
  simt.barrier warp
  simt.return
}
