// RUN: kernelc-opt %s --simt-number-sites --simt-to-nvvm | FileCheck %s --check-prefix=GPU
// RUN: kernelc-opt %s --simt-number-sites --simt-to-cpu | FileCheck %s --check-prefix=CPU

!in = !simt.buffer<input, ? of 4>
!tile = !simt.buffer<shared, 64 of 4>

// GPU: llvm.mlir.global internal @k$shared() {addr_space = 3
// GPU: llvm.func @k(%{{.*}}llvm.byval = !llvm.array<32 x i8>
// GPU-SAME: nvvm.reqntid = array<i32: 64, 1, 1>
// GPU: nvvm.read.ptx.sreg.ctaid.x
// GPU: llvm.cond_br
// GPU: llvm.urem
// GPU: llvm.cond_br
// GPU: llvm.load %{{.*}} invariant
// GPU: llvm.fmul {{.*}}contract
// GPU: llvm.call @__nv_expf
// GPU: llvm.store {{.*}} !llvm.ptr<3>
// GPU: nvvm.barrier0
// GPU: llvm.inline_asm {{.*}} trap;

// CPU: llvm.func @k(%{{.*}}: !llvm.ptr, %[[THREAD:.*]]: !llvm.ptr)
// CPU: llvm.call @expf
// CPU: llvm.call @kc_cpu_barrier(%[[THREAD]]
// CPU: llvm.call @kc_cpu_fail(%[[THREAD]]
simt.kernel @k attributes {block = array<i32: 64, 1, 1>, param_sizes = array<i32: 32>,
                           param_alignments = array<i32: 8>} {
  %zero = arith.constant 0 : i64
  %x = simt.slice "x" number 0 at 0 + 0 align 4 : !in
  %tile = simt.shared "tile" align 4 : !tile
  %block = simt.block_id x
  %n = simt.extent %x, 0 : !in
  // The two checks cannot share a branch, since the remainder needs the first.
  %divides = arith.cmpi ne, %n, %zero : i64
  simt.check %divides, overflow "an integer was divided by zero"
  %i = arith.remui %block, %n : i64
  %inside = arith.cmpi ult, %i, %n : i64
  simt.check %inside, index "'x'" (%i, %n)
  %v = simt.load %x[%i] + %zero align 4 : !in, f32
  %square = arith.mulf %v, %v : f32
  %e = simt.math "expf"(%square) : (f32) -> f32
  simt.store %e, %tile[%zero] + %zero align 4 : !tile, f32
  simt.barrier block
  simt.return
}
