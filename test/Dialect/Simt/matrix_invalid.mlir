// The ops for tensor cores, asynchronous copies and Hopper.
// RUN: kernelc-opt %s --split-input-file --verify-diagnostics

simt.kernel @k {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  %words = simt.shared "words" align 4 : !simt.buffer<shared, 16 of 4>
  // expected-error @+1 {{expected a slice to copy from, but got shared}}
  simt.async_copy %t from %words[%i] to %bytes[%i] : !simt.buffer<shared, 16 of 4>, !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 48>, param_alignments = array<i32: 8>} {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 2 : !simt.buffer<input, ?x? of 2>
  // expected-error @+1 {{expected 2 indices, but got 1}}
  simt.async_copy %t from %in[%i] to %bytes[%i] : !simt.buffer<input, ?x? of 2>, !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 48>, param_alignments = array<i32: 8>} {
  %i = simt.block_id x
  %t = simt.thread_id x
  %own = simt.local "own" align 8 : !simt.buffer<local, 8>
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 2 : !simt.buffer<input, ?x? of 2>
  // expected-error @+1 {{expected shared memory, but got local}}
  simt.async_copy %t from %in[%i, %i] to %own[%i] : !simt.buffer<input, ?x? of 2>, !simt.buffer<local, 8>
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{whose value is non-negative}}
  simt.async_wait -1
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  // expected-error @+1 {{expected 1, 2 or 4 matrices, but got 3}}
  %w:3 = simt.load_matrix %bytes[%i] : !simt.buffer<shared, 64 of 1> -> i32, i32, i32
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  %f = arith.constant 1.0 : f32
  // expected-error @+1 {{expected fragments of 4, 2, 4 and 4 words, but got 1, 2, 4 and 4}}
  %d:4 = simt.mma f16(%t) * f16(%t, %t) + (%f, %f, %f, %f) : f32, f32, f32, f32 -> f32, f32, f32, f32
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  %f = arith.constant 1.0 : f32
  // expected-error @+1 {{expected formats that can be multiplied, but got f16 and bf16}}
  %d:4 = simt.mma f16(%t, %t, %t, %t) * bf16(%t, %t) + (%f, %f, %f, %f) : f32, f32, f32, f32 -> f32, f32, f32, f32
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  %f = arith.constant 1.0 : f32
  // expected-error @+1 {{expected a sum of i32 for s8, but got 'f32'}}
  %d:4 = simt.mma s8(%t, %t, %t, %t) * u8(%t, %t) + (%f, %f, %f, %f) : f32, f32, f32, f32 -> f32, f32, f32, f32
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  %f = arith.constant 1.0 : f32
  // expected-error @+1 {{expected f16, bf16, tf32, s8 or u8, but got e4m3}}
  %d:4 = simt.mma e4m3(%t, %t, %t, %t) * e4m3(%t, %t) + (%f, %f, %f, %f) : f32, f32, f32, f32 -> f32, f32, f32, f32
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %t = simt.thread_id x
  %own = simt.local "own" align 8 : !simt.buffer<local, 8>
  // expected-error @+1 {{expected shared memory, but got local}}
  simt.mbarrier_init %own[%i], %t : !simt.buffer<local, 8>
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  // expected-error @+1 {{expected another block's barrier or bytes to wait for, but got both}}
  simt.mbarrier_arrive %bytes[%i] of %t expects %t : !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %t = simt.thread_id x
  %own = simt.local "own" align 8 : !simt.buffer<local, 8>
  // expected-error @+1 {{expected shared memory, but got local}}
  simt.mbarrier_wait %own[%i], %t : !simt.buffer<local, 8>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 48>, param_alignments = array<i32: 8>} {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  %line = simt.slice "line" number 0 at 0 + 0 align 2 : !simt.buffer<input, ? of 2>
  %cut = arith.constant true
  // expected-error @+1 {{expected a box with rows to cut, but it has one axis}}
  simt.tensor_load %line[%t] [16] to %bytes[%i] signals %bytes[%i] cut %cut : !simt.buffer<input, ? of 2>, !simt.buffer<shared, 64 of 1>, !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 48>, param_alignments = array<i32: 8>} {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  %loose = simt.slice "loose" number 0 at 0 + 0 align 2 : !simt.buffer<input, ?x? of 2>
  // expected-error @+1 {{expected a dense and aligned slice}}
  simt.tensor_load %loose[%t, %t] [8, 16] to %bytes[%i] signals %bytes[%i] : !simt.buffer<input, ?x? of 2>, !simt.buffer<shared, 64 of 1>, !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 48>, param_alignments = array<i32: 8>} {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 2 : !simt.buffer<input, ?x? of 2>
  // expected-error @+1 {{expected a start and a box of rank 2, but got 1 and 2}}
  simt.tensor_load %in[%t] [8, 16] to %bytes[%i] signals %bytes[%i] : !simt.buffer<input, ?x? of 2>, !simt.buffer<shared, 64 of 1>, !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 48>, param_alignments = array<i32: 8>} {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 2 : !simt.buffer<input, ?x? of 2>
  // expected-error @+1 {{expected rows of 16, 32, 64 or 128 bytes, but got 24}}
  simt.tensor_load %in[%t, %t] [8, 12] to %bytes[%i] signals %bytes[%i] : !simt.buffer<input, ?x? of 2>, !simt.buffer<shared, 64 of 1>, !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 48>, param_alignments = array<i32: 8>} {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 2 : !simt.buffer<input, ?x? of 2>
  // expected-error @+1 {{expected a box with extents from 1 to 256, but got 512}}
  simt.tensor_load %in[%t, %t] [512, 16] to %bytes[%i] signals %bytes[%i] : !simt.buffer<input, ?x? of 2>, !simt.buffer<shared, 64 of 1>, !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 48>, param_alignments = array<i32: 8>} {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  %own = simt.local "own" align 8 : !simt.buffer<local, 8>
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 2 : !simt.buffer<input, ?x? of 2>
  // expected-error @+1 {{expected shared memory, but got local}}
  simt.tensor_load %in[%t, %t] [8, 16] to %own[%i] signals %bytes[%i] : !simt.buffer<input, ?x? of 2>, !simt.buffer<local, 8>, !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 48>, param_alignments = array<i32: 8>} {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  %in = simt.slice "in" number 0 at 0 + 0 dense aligned align 2 : !simt.buffer<input, ?x? of 2>
  // expected-error @+1 {{expected writable memory, but got input}}
  simt.tensor_store %in[%t, %t] [8, 16] from %bytes[%i] : !simt.buffer<input, ?x? of 2>, !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{whose value is non-negative}}
  simt.tensor_wait -1
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %own = simt.local "own" align 8 : !simt.buffer<local, 8>
  // expected-error @+1 {{expected shared memory, but got local}}
  %a = simt.matrix_address %own[%i] : !simt.buffer<local, 8>
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{expected 4 of 'a' for each of at least one 'b', but got 1 and 1}}
  %d:4 = simt.warpgroup_mma f16(%t) * f16(%t) + () {b_layout = #simt.matrix_layout<row_bytes = 128, leading_bytes = 16, stride_bytes = 1024, transposed = false>} : f32, f32, f32, f32
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{expected a multiple of 4 results, up to 128, but got 2}}
  %d:2 = simt.warpgroup_mma f16(%t, %t, %t, %t) * f16(%t) + () {b_layout = #simt.matrix_layout<row_bytes = 128, leading_bytes = 16, stride_bytes = 1024, transposed = false>} : f32, f32
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{expected a transposed operand to be of f16 or bf16, but got tf32}}
  %d:4 = simt.warpgroup_mma tf32(%t, %t, %t, %t) * tf32(%t) + () {b_layout = #simt.matrix_layout<row_bytes = 128, leading_bytes = 16, stride_bytes = 1024, transposed = true>} : f32, f32, f32, f32
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{expected a sum of f32 for f16, but got 'i32'}}
  %d:4 = simt.warpgroup_mma f16(%t, %t, %t, %t) * f16(%t) + () {b_layout = #simt.matrix_layout<row_bytes = 128, leading_bytes = 16, stride_bytes = 1024, transposed = false>} : i32, i32, i32, i32
  simt.return
}

// -----

simt.kernel @k {
  %f = arith.constant 1.0 : f32
  // expected-error @+1 {{expected results like the sums ('f32'), but got ('i32')}}
  %d = simt.warpgroup_wait 0 (%f) : (f32) -> i32
  simt.return
}

// -----

simt.kernel @k {
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 16 : !simt.buffer<shared, 64 of 1>
  // expected-error @+1 {{expected 1, 2 or 4 matrices, but got 3}}
  simt.store_matrix %t, %t, %t to %bytes[%i] : !simt.buffer<shared, 64 of 1>
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{expected whole warps of one block, but got 100 threads}}
  simt.named_barrier %t, 100
  simt.return
}

// -----

simt.kernel @k {
  // expected-error @+1 {{expected a multiple of 8 from 24 to 256, but got 100}}
  simt.set_registers grow 100
  simt.return
}

// -----

simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{attribute 'element' failed to satisfy constraint}}
  %pair = simt.pair add f32 %t, %t
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
  %sums = simt.slice "sums" number 0 at 0 + 0 dense aligned align 4 : !simt.buffer<atomic, ? of 4>
  %i = simt.block_id x
  // expected-error @+1 {{expected shared memory, but got atomic}}
  simt.async_arrive %sums[%i] : !simt.buffer<atomic, ? of 4>
  simt.return
}

// -----

simt.kernel @k attributes {param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
  %sums = simt.slice "sums" number 0 at 0 + 0 dense aligned align 4 : !simt.buffer<atomic, ? of 4>
  %i = simt.block_id x
  %t = simt.thread_id x
  %bytes = simt.shared "bytes" align 1024 : !simt.buffer<shared, 1024 of 1>
  // expected-error @+1 {{attribute 'adds' failed to satisfy constraint}}
  simt.tensor_store %sums[%t] [32] from %bytes[%i] {adds = f64} : !simt.buffer<atomic, ? of 4>, !simt.buffer<shared, 1024 of 1>
  simt.return
}

// -----
simt.kernel @k {
  %x = arith.constant 1.0 : f64
  // expected-error @+1 {{expected 10 operands and 4 results, but got 2 and 1}}
  %d = simt.double_mma %x, %x -> f64
  simt.return
}

// -----
simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{expected at least one sum}}
  "simt.send_sums"(%t) : (i32) -> ()
  simt.return
}

// -----
simt.kernel @k {
  %t = simt.thread_id x
  // expected-error @+1 {{expected results like the sums}}
  %x = "simt.receive_sums"(%t, %t) : (i32, i32) -> f32
  simt.return
}

// -----
simt.kernel @k {
  %t = simt.thread_id x
  %i = simt.block_id x
  %own = simt.local "own" align 4 : !simt.buffer<local, 64>
  // expected-error @+1 {{shared}}
  %x = simt.remote_load %own[%i] of %t : !simt.buffer<local, 64> -> f32
  simt.return
}
