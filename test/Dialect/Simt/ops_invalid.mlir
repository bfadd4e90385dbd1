// RUN: kernelc-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected a block of 1 to 1024 threads, but got 2048}}
simt.kernel @k attributes {block = array<i32: 64, 32, 1>} {
  simt.return
}

// -----

// expected-error @+1 {{expected a domain of 1 to 3, but got 4}}
simt.kernel @k attributes {domain = 4 : i32} {
  simt.return
}

// -----

// expected-error @+1 {{expected 1 parameter alignments, but got 0}}
simt.kernel @k attributes {param_sizes = array<i32: 4>} {
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected shared memory to have static extents}}
  %s = simt.shared "s" align 4 : !simt.buffer<shared, ? of 4>
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected shared memory, but got local}}
  %s = simt.shared "s" align 4 : !simt.buffer<local, 4>
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected a power-of-two alignment, but got 3}}
  %v = simt.local "v" align 3 : !simt.buffer<local, 4>
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected one of the kernel's 0 parameters, but got number 1}}
  %n = simt.param "n" at 1 align 4 : !simt.buffer<param, 4>
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected 4 bytes, but got 2}}
  %t = simt.table "t" [1, 2] align 1 : !simt.buffer<constant, 4>
  simt.return
}

// -----

simt.kernel @k {
  %no = arith.constant false
  // expected-error @+1 {{expected 2 values to report, but got 0}}
  simt.check %no, index "'a'"
  simt.return
}

// -----

simt.kernel @k {
  %s = simt.shared "s" align 4 : !simt.buffer<shared, 8 of 4>
  // expected-error @+1 {{expected an axis below 1, but got 1}}
  %n = simt.extent %s, 1 : !simt.buffer<shared, 8 of 4>
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %s = simt.shared "s" align 4 : !simt.buffer<shared, 8x8 of 4>
  // expected-error @+1 {{expected 2 indices, but got 1}}
  %v = simt.load %s[%i] + %i align 4 : !simt.buffer<shared, 8x8 of 4>, f32
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %t = simt.table "t" [1] align 1 : !simt.buffer<constant, 1>
  // expected-error @+1 {{expected writable memory, but got constant}}
  simt.store %i, %t[] + %i align 1 : !simt.buffer<constant, 1>, i64
  simt.return
}
