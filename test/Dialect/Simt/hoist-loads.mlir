// RUN: kernelc-opt %s --simt-hoist-loads | FileCheck %s

!in = !simt.buffer<input, ? of 4>
!out = !simt.buffer<output, ? of 4>

// CHECK-LABEL: @past_a_division
// CHECK-COUNT-2: simt.load
// CHECK: arith.divf
// CHECK-NOT: simt.load
simt.kernel @past_a_division attributes {param_sizes = array<i32: 32, 32>, param_alignments = array<i32: 8, 8>} {
  %c0 = arith.constant 0 : i64
  %one = arith.constant 1.0 : f32
  %x = simt.slice "x" number 0 at 0 + 0 align 4 : !in
  %y = simt.slice "y" number 1 at 1 + 0 align 4 : !out
  %i = simt.block_id x
  %a = simt.load %x[%i] + %c0 align 4 : !in, f32
  %q = arith.divf %one, %a : f32
  %j = arith.muli %i, %i : i64
  %b = simt.load %x[%j] + %c0 align 4 : !in, f32
  %sum = arith.addf %q, %b : f32
  simt.store %sum, %y[%i] + %c0 align 4 : !out, f32
  simt.return
}

// The load leaves its branch with the guard, here that of the second side.
// CHECK-LABEL: @out_of_a_branch
// CHECK: %[[FAR:.*]] = arith.cmpi
// CHECK: %[[A:.*]] = simt.load
// CHECK-NEXT: %[[B:.*]] = scf.if %[[FAR]]
// CHECK-NEXT: scf.yield
// CHECK-NEXT: } else {
// CHECK-NEXT: arith.muli
// CHECK-NEXT: simt.load
// CHECK: simt.store %[[A]]
// CHECK: } else {
// CHECK-NOT: simt.load
// CHECK: simt.store %[[B]]
simt.kernel @out_of_a_branch attributes {param_sizes = array<i32: 32, 32>, param_alignments = array<i32: 8, 8>} {
  %c0 = arith.constant 0 : i64
  %x = simt.slice "x" number 0 at 0 + 0 align 4 : !in
  %y = simt.slice "y" number 1 at 1 + 0 align 4 : !out
  %i = simt.block_id x
  %a = simt.load %x[%i] + %c0 align 4 : !in, f32
  simt.store %a, %y[%i] + %c0 align 4 : !out, f32
  %n = simt.extent %x, 0 : !in
  %far = arith.cmpi sgt, %i, %n : i64
  scf.if %far {
    simt.store %a, %y[%n] + %c0 align 4 : !out, f32
  } else {
    %j = arith.muli %i, %i : i64
    %b = simt.load %x[%j] + %c0 align 4 : !in, f32
    simt.store %b, %y[%j] + %c0 align 4 : !out, f32
  }
  simt.return
}

// CHECK-LABEL: @stays
// CHECK: simt.load
// CHECK-NEXT: arith.divf
// An output may have changed.
// CHECK: simt.store
// CHECK-NEXT: simt.load
// CHECK: scf.if
// CHECK-NEXT: simt.check
// CHECK-NEXT: simt.load
// CHECK: }
// CHECK-NEXT: simt.load
simt.kernel @stays attributes {param_sizes = array<i32: 32, 32>, param_alignments = array<i32: 8, 8>} {
  %c0 = arith.constant 0 : i64
  %one = arith.constant 1.0 : f32
  %x = simt.slice "x" number 0 at 0 + 0 align 4 : !in
  %y = simt.slice "y" number 1 at 1 + 0 align 4 : !out
  %i = simt.block_id x
  %j = simt.block_id y
  %k = simt.block_id z
  %n = simt.extent %x, 0 : !in
  %odd = arith.cmpi ne, %i, %k : i64
  %inside = arith.cmpi ult, %j, %n : i64
  %a = simt.load %x[%i] + %c0 align 4 : !in, f32
  %q = arith.divf %one, %a : f32
  simt.store %q, %y[%i] + %c0 align 4 : !out, f32
  %b = simt.load %y[%j] + %c0 align 4 : !out, f32
  scf.if %odd {
    simt.check %inside, trap "it is inside"
    %c = simt.load %x[%j] + %c0 align 4 : !in, f32
    simt.store %c, %y[%j] + %c0 align 4 : !out, f32
  }
  %d = simt.load %x[%k] + %c0 align 4 : !in, f32
  %sum = arith.addf %b, %d : f32
  simt.store %sum, %y[%k] + %c0 align 4 : !out, f32
  simt.return
}
