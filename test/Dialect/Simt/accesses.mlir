// The passes that put accesses side by side.
// RUN: kernelc-opt %s --simt-unroll | FileCheck %s --check-prefix=UNROLL
// RUN: kernelc-opt %s --simt-merge-guards | FileCheck %s --check-prefix=MERGE
// RUN: kernelc-opt %s --simt-group-checks | FileCheck %s --check-prefix=GROUP
// RUN: kernelc-opt %s --simt-specialize-slices | FileCheck %s --check-prefix=FORMS

!out = !simt.buffer<output, ? of 4>

// UNROLL-LABEL: @guarded_loop
// UNROLL-NOT: scf.for
// UNROLL-COUNT-2: simt.store
// MERGE-LABEL: @guarded_loop
// MERGE: %[[ALL:.*]] = arith.andi
// MERGE: scf.if %[[ALL]]
// MERGE-NEXT: simt.store
// MERGE-NEXT: simt.store
// MERGE-NEXT: } else {
// MERGE-NEXT: scf.for
// FORMS: @guarded_loop$dense {{.*}}form_of = @guarded_loop
// FORMS: simt.slice {{.*}} dense align 4
// FORMS: @guarded_loop attributes
// FORMS: simt.slice "y" number 0 at 0 + 0 align 4
simt.kernel @guarded_loop attributes {param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c2 = arith.constant 2 : i64
  %y = simt.slice "y" number 0 at 0 + 0 align 4 : !out
  %t = simt.thread_id x
  %i = simt.block_id x
  %n = simt.extent %y, 0 : !out
  scf.for %k = %c0 to %c2 step %c1 : i64 {
    %j = arith.addi %i, %k : i64
    %inside = arith.cmpi slt, %j, %n : i64
    scf.if %inside {
      simt.store %t, %y[%j] + %c0 align 4 : !out, i32
    }
  }
  simt.return
}

// MERGE-LABEL: @unlike_guards
// MERGE-NOT: else
// MERGE: simt.return
simt.kernel @unlike_guards attributes {param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
  %c0 = arith.constant 0 : i64
  %y = simt.slice "y" number 0 at 0 + 0 align 4 : !out
  %t = simt.thread_id x
  %i = simt.block_id x
  %j = simt.grid_dim x
  %n = simt.extent %y, 0 : !out
  %first = arith.cmpi slt, %i, %n : i64
  scf.if %first {
    simt.store %t, %y[%i] + %c0 align 4 : !out, i32
  }
  %second = arith.cmpi slt, %j, %n : i64
  scf.if %second {
    simt.store %t, %y[%j] + %c0 align 4 : !out, i32
  }
  simt.return
}

// GROUP-LABEL: @in_place
// GROUP: simt.check {{.*}} "first"
// GROUP: simt.check {{.*}} "second"
// GROUP-NEXT: simt.load
// GROUP-NEXT: simt.load
// GROUP-COUNT-2: simt.math
// GROUP-NEXT: simt.store
// GROUP-NEXT: simt.store
// FORMS: @in_place$dense
// FORMS: simt.slice {{.*}} dense aligned
simt.kernel @in_place attributes {param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %y = simt.slice "y" number 0 at 0 + 0 align 4 : !out
  %i = simt.block_id x
  %n = simt.extent %y, 0 : !out
  %first = arith.cmpi ult, %i, %n : i64
  simt.check %first, index "first" (%i, %n)
  %a = simt.load %y[%i] + %c0 align 4 : !out, f32
  %fa = simt.math "tanhf"(%a) : (f32) -> f32
  simt.store %fa, %y[%i] + %c0 align 4 : !out, f32
  %j = arith.addi %i, %c1 : i64
  %second = arith.cmpi ult, %j, %n : i64
  simt.check %second, index "second" (%j, %n)
  %b = simt.load %y[%j] + %c0 align 4 : !out, f32
  %fb = simt.math "tanhf"(%b) : (f32) -> f32
  simt.store %fb, %y[%j] + %c0 align 4 : !out, f32
  simt.return
}

// The store may be to the element that the second load reads, and no check passes a barrier.
// GROUP-LABEL: @must_stay
// GROUP: simt.load
// GROUP-NEXT: simt.store
// GROUP-NEXT: simt.load
// GROUP-NEXT: simt.barrier block
// GROUP-NEXT: simt.check
simt.kernel @must_stay attributes {param_sizes = array<i32: 32>, param_alignments = array<i32: 8>} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %y = simt.slice "y" number 0 at 0 + 0 align 4 : !out
  %i = simt.block_id x
  %j = arith.addi %i, %c1 : i64
  %other = simt.grid_dim x
  %holds = arith.cmpi ult, %j, %other : i64
  %a = simt.load %y[%i] + %c0 align 4 : !out, f32
  simt.store %a, %y[%other] + %c0 align 4 : !out, f32
  %b = simt.load %y[%j] + %c0 align 4 : !out, f32
  simt.barrier block
  simt.check %holds, trap "late"
  simt.return
}
