// RUN: kernelc-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected rows of 32, 64 or 128 bytes, but got 48}}
#rows = #simt.matrix_layout<row_bytes = 48, leading_bytes = 16, stride_bytes = 1024, transposed = false>

// -----

// expected-error @+1 {{expected distances that are positive multiples of 16 bytes, but got 8}}
#rows = #simt.matrix_layout<row_bytes = 128, leading_bytes = 16, stride_bytes = 8, transposed = false>

// -----

// expected-error @+1 {{expected a positive size of shared memory, but got 0}}
#target = #simt.target<tma, shared_bytes = 0>

// -----

// expected-error @+1 {{expected 'simt.target' to be a #simt.target, but got "sm_90a"}}
module attributes {simt.target = "sm_90a"} {
}

// -----

// expected-error @+1 {{expected 'simt.sites' to be an array of #simt.site, but got [1]}}
module attributes {simt.sites = [1]} {
}

// -----

// expected-error @+1 {{expected 'simt.library_files' to be an array of strings, but got [1]}}
module attributes {simt.library_files = [1]} {
}

// -----

// expected-error @+1 {{expected one of the dialect's attributes, but got 'simt.typo'}}
module attributes {simt.typo} {
}

// -----

// expected-error @+1 {{expected 'simt.sites' on a module, but got it on 'simt.kernel'}}
simt.kernel @k attributes {simt.sites = []} {
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected 'simt.site' to be a position in the module's 'simt.sites', but got 0}}
  simt.barrier block {simt.site = 0}
  simt.return
}

// -----

simt.kernel @k {
  %f = arith.constant 1.0 : f32
  // expected-error @+1 {{expected 'simt.proved' on a kernel or arithmetic with overflow flags, but got it on 'arith.addf'}}
  %v = arith.addf %f, %f {simt.proved} : f32
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{expected 'simt.proved' to be a unit attribute, but got 1}}
  %v = arith.addi %t, %t {simt.proved = 1} : i32
  simt.return
}

// -----

simt.kernel @k {
  %f = arith.constant 1.0 : f32
  // expected-error @+1 {{expected 'simt.wraps' on integer arithmetic}}
  %v = arith.addf %f, %f {simt.wraps} : f32
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected 'simt.compared' on a store}}
  simt.barrier block {simt.compared}
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected 'simt.unfused' on a float sum or difference, but got it on 'simt.barrier'}}
  simt.barrier block {simt.unfused}
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected one of the dialect's attributes, but got 'simt.other'}}
  simt.barrier block {simt.other}
  simt.return
}
