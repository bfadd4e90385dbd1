// RUN: kernelc-opt %s --simt-structure | FileCheck %s

// The counter leaves the loop as the first value that fails the test.
// CHECK-LABEL: @counted
// CHECK: %[[LAST:.*]] = scf.for %[[K:.*]] = %c0_i32 to %c10_i32 step %c3_i32
// CHECK:   arith.addi %[[K]], %c3_i32
// CHECK: simt.shuffle up %[[LAST]]
simt.kernel @counted {
  %c0 = arith.constant 0 : i32
  %c3 = arith.constant 3 : i32
  %c10 = arith.constant 10 : i32
  cf.br ^head(%c0 : i32)
^head(%k: i32):
  %more = arith.cmpi slt, %k, %c10 : i32
  cf.cond_br %more, ^body, ^exit
^body:
  simt.barrier block
  %next = arith.addi %k, %c3 : i32
  cf.br ^head(%next : i32)
^exit:
  %use = simt.shuffle up %k, %c0 : i32
  simt.return
}

// The remainder does not change in the loop, but must stay behind its check.
// CHECK-LABEL: @remainder
// CHECK-NOT: arith.remui
// CHECK: scf.while
// CHECK: simt.barrier block
// CHECK: simt.check
// CHECK: arith.remui
simt.kernel @remainder {
  %c0 = arith.constant 0 : i32
  %c3 = arith.constant 3 : i32
  %n = simt.thread_id x
  cf.br ^head(%c0 : i32)
^head(%k: i32):
  simt.barrier block
  %divides = arith.cmpi ne, %n, %c0 : i32
  simt.check %divides, overflow "an integer was divided by zero"
  %end = arith.remui %c3, %n : i32
  %more = arith.cmpi slt, %k, %end : i32
  %next = arith.addi %k, %c3 : i32
  cf.cond_br %more, ^head(%next : i32), ^exit
^exit:
  simt.return
}
