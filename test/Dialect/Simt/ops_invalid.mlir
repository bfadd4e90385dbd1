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

// -----

// expected-error @+1 {{expected power-of-two parameter alignments, but got 3}}
simt.kernel @k attributes {param_sizes = array<i32: 4>, param_alignments = array<i32: 3>} {
  simt.return
}

// -----

// expected-error @+1 {{expected a launch check or a form, but got both}}
simt.kernel @k attributes {launch_check = @a, form_of = @b} {
  simt.return
}

// -----

// expected-error @+1 {{expected 6 CUDA extents, but got 3}}
simt.kernel @k attributes {cuda_extents = array<i32: 1, 1, 1>} {
  simt.return
}

// -----

// expected-error @+1 {{expected 3 positive cluster extents, but got array<i32: 2, 0, 1>}}
simt.kernel @k attributes {cluster = array<i32: 2, 0, 1>} {
  simt.return
}

// -----

// expected-error @+1 {{expected 3 block extents, but got 1}}
simt.kernel @k attributes {block = array<i32: 32>} {
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected a kind of slice, but got local}}
  %s = simt.slice "s" number 0 at 0 + 0 align 4 : !simt.buffer<local, 8>
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %words = simt.shared "words" align 4 : !simt.buffer<shared, 16 of 4>
  // expected-error @+1 {{expected 1 indices, but got 0}}
  %p = simt.address %words[] + %i : !simt.buffer<shared, 16 of 4> -> i64
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %words = simt.shared "words" align 4 : !simt.buffer<shared, 16 of 4>
  // expected-error @+1 {{expected a pointer or an i64, but got 'f32'}}
  %p = simt.address %words[%i] + %i : !simt.buffer<shared, 16 of 4> -> f32
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %words = simt.shared "words" align 4 : !simt.buffer<shared, 16 of 4>
  // expected-error @+1 {{expected one of the orderings unordered, monotonic, acquire, seq_cst, but got release}}
  %v = simt.atomic_load %words[%i] + %i align 4 release block : !simt.buffer<shared, 16 of 4>, i32
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %t = simt.thread_id x
  %words = simt.shared "words" align 4 : !simt.buffer<shared, 16 of 4>
  // expected-error @+1 {{expected one of the orderings unordered, monotonic, release, seq_cst, but got acquire}}
  simt.atomic_store %t, %words[%i] + %i align 4 acquire block : !simt.buffer<shared, 16 of 4>, i32
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %f = arith.constant 1.0 : f32
  %words = simt.shared "words" align 4 : !simt.buffer<shared, 16 of 4>
  // expected-error @+1 {{expected integers for add, but got 'f32'}}
  %v = simt.atomic_update add %f, %words[%i] + %i align 4 monotonic block : !simt.buffer<shared, 16 of 4>, f32
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %t = simt.thread_id x
  %words = simt.shared "words" align 4 : !simt.buffer<shared, 16 of 4>
  // expected-error @+1 {{expected floats for fadd, but got 'i32'}}
  %v = simt.atomic_update fadd %t, %words[%i] + %i align 4 monotonic block : !simt.buffer<shared, 16 of 4>, i32
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %t = simt.thread_id x
  %words = simt.shared "words" align 4 : !simt.buffer<shared, 16 of 4>
  // expected-error @+1 {{but got not_atomic}}
  %v = simt.atomic_cas %t, %t, %words[%i] + %i align 4 not_atomic block : !simt.buffer<shared, 16 of 4>, i32
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected one of the orderings acquire, release, acq_rel, seq_cst, but got monotonic}}
  simt.fence monotonic device
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{expected the scope 'warp' with a mask, but got 'block'}}
  simt.barrier block mask %t
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected the scope 'cluster' with 'relaxed', but got 'grid'}}
  simt.barrier grid relaxed
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected the scope 'tile' with a number of threads, but got 'warp'}}
  simt.barrier warp of 64
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected a tile of whole warps, but got 48 threads}}
  simt.barrier tile of 48
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected a tile of whole warps, but got 0 threads}}
  simt.barrier tile
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{expected the text to name one of 2 results and operands, but got number 2}}
  %v = simt.unsafe_ptx "mov.u32 $0, ${2}; // $$3"(%t) arch 75 : (i32) -> i32
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
  %sums = simt.slice "sums" number 0 at 0 + 0 dense aligned align 4 : !simt.buffer<atomic, ? of 4>
  %i = simt.block_id x
  %run = arith.constant dense<1.0> : vector<3xf32>
  // expected-error @+1 {{expected a vector of 4, 8 or 16 bytes}}
  simt.atomic_run %run, %sums[%i] : !simt.buffer<atomic, ? of 4>, vector<3xf32>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
  %sums = simt.slice "sums" number 0 at 0 + 0 dense aligned align 4 : !simt.buffer<atomic, ? of 4>
  %i = simt.block_id x
  %run = arith.constant dense<1> : vector<4xi32>
  // expected-error @+1 {{expected to add f16, bf16 or f32, but got 'i32'}}
  simt.atomic_run adds %run, %sums[%i] : !simt.buffer<atomic, ? of 4>, vector<4xi32>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
  %sums = simt.slice "sums" number 0 at 0 + 0 dense aligned align 4 : !simt.buffer<atomic, ? of 4>
  %i = simt.block_id x
  %run = arith.constant dense<1.0> : vector<4xf32>
  // expected-error @+1 {{expected 1 indices}}
  simt.atomic_run %run, %sums[%i, %i] : !simt.buffer<atomic, ? of 4>, vector<4xf32>
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected a point from 1 on, but got 0}}
  simt.await_earlier 0
  simt.return
}

// -----

simt.kernel @k {
  %s = simt.shared "s" align 4 : !simt.buffer<shared, 4 of 4>
  // expected-error @+1 {{expected slices, but got}}
  simt.await_earlier 1 (%s : !simt.buffer<shared, 4 of 4>)
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected what the host can compute, but got simt.block_id}}
  %n = simt.precompute -> i64 {
    %block = simt.block_id x
    simt.precomputed %block : i64
  }
  simt.return
}

// -----

simt.kernel @k {
  %block = simt.block_id x
  // expected-error @+1 {{expected only buffers from outside, but got 'i64'}}
  %n = simt.precompute -> i64 {
    simt.precomputed %block : i64
  }
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected a simt.precomputed of the results' types}}
  %n = simt.precompute -> i32 {
    %blocks = simt.grid_dim x
    simt.precomputed %blocks : i64
  }
  simt.return
}
