// RUN: kernelc-opt %s | kernelc-opt | FileCheck %s
// RUN: kernelc-opt %s --simt-join-conditions | FileCheck %s --check-prefix=JOIN
// RUN: kernelc-opt %s --simt-interleave | FileCheck %s --check-prefix=ROUNDS

// CHECK-LABEL: @library
simt.kernel @library {
  // CHECK: simt.launch_shared
  %bytes = simt.launch_shared
  // CHECK: simt.unsafe_ptx "mov.b32 $0, %clock;"() arch 75 : () -> f32
  %x = simt.unsafe_ptx "mov.b32 $0, %clock;"() arch 75 : () -> f32
  // CHECK: simt.approximate exp2
  %y = simt.approximate exp2 %x
  // CHECK: simt.opaque %
  %count = arith.constant 3 : i32
  %hidden = simt.opaque %count
  %wide = arith.extf %y : f32 to f64
  // CHECK: simt.print "%lld %g"(%{{.*}}) : i64, f64
  simt.print "%lld %g"(%bytes, %wide) : i64, f64
  simt.return
}

// A division may be what the first condition guards, so it stays.
// JOIN-LABEL: @conditions
// JOIN: arith.andi
// JOIN-NEXT: scf.if
// JOIN-NEXT: simt.print "joined"
// JOIN: scf.if
// JOIN-NEXT: arith.divsi
simt.kernel @conditions {
  %x = simt.thread_id x
  %n = simt.block_dim x
  %first = arith.cmpi sgt, %x, %n : i32
  scf.if %first {
    %square = arith.muli %x, %x : i32
    %second = arith.cmpi slt, %square, %n : i32
    scf.if %second {
      simt.print "joined"()
    }
  }
  %third = arith.cmpi ne, %x, %n : i32
  scf.if %third {
    %quotient = arith.divsi %n, %x : i32
    %second = arith.cmpi slt, %quotient, %n : i32
    scf.if %second {
      simt.print "nested"()
    }
  }
  simt.return
}

// The check reads an output, so it waits for its round, and so does the load that it may guard.
// ROUNDS-LABEL: @guarded
// ROUNDS: scf.while
// ROUNDS-COUNT-16: simt.load {{.*}} i32
// ROUNDS-NEXT: simt.load {{.*}} i64
// ROUNDS-NEXT: arith.cmpi
// ROUNDS-NEXT: simt.check
// ROUNDS-NEXT: simt.load {{.*}} f32
// ROUNDS-NEXT: simt.store
// ROUNDS-NEXT: simt.store
// ROUNDS-NEXT: simt.load {{.*}} i64
simt.kernel @guarded attributes {param_sizes = array<i32: 32, 32>, param_alignments = array<i32: 8, 8>} {
  %in = simt.slice "in" number 0 at 0 + 0 align 8 : !simt.buffer<input, ? of 8>
  %out = simt.slice "out" number 1 at 1 + 0 align 8 : !simt.buffer<output, ? of 8>
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c4 = arith.constant 4 : i64
  %n = simt.extent %in, 0 : !simt.buffer<input, ? of 8>
  scf.for %i = %c0 to %n step %c1 : i64 {
    %free = simt.load %in[%i] + %c0 align 4 : !simt.buffer<input, ? of 8>, i32
    %limit = simt.load %out[%c0] + %c0 align 8 : !simt.buffer<output, ? of 8>, i64
    %inside = arith.cmpi ult, %i, %limit : i64
    simt.check %inside, trap "too far"
    %guarded = simt.load %in[%i] + %c4 align 4 : !simt.buffer<input, ? of 8>, f32
    simt.store %free, %out[%i] + %c0 align 4 : !simt.buffer<output, ? of 8>, i32
    simt.store %guarded, %out[%i] + %c4 align 4 : !simt.buffer<output, ? of 8>, f32
  }
  simt.return
}
