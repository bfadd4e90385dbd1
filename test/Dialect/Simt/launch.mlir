// The passes that prepare a kernel for its launch.
// RUN: kernelc-opt %s --simt-outline-launch-check | FileCheck %s --check-prefix=OUTLINE
// RUN: kernelc-opt %s --simt-drop-assumptions | FileCheck %s --check-prefix=DROP
// RUN: kernelc-opt %s --simt-number-sites | FileCheck %s --check-prefix=SITES

// OUTLINE: @k$check attributes {launch_check = @k
// OUTLINE-NOT: simt.barrier
// OUTLINE: arith.muli {{.*}} : i64
// OUTLINE: simt.check %{{.*}}, require "n * n > n"
// OUTLINE-NEXT: simt.return

// DROP: arith.muli %{{[0-9]+}}, %{{[0-9]+}} : i32
// DROP-NOT: simt.require

// SITES: simt.sites = {{.*}}#simt.site<trap "it failed" in "" at "k.cpp":7>
// SITES: simt.barrier block {simt.site = 0
// SITES: simt.barrier block {simt.site = 1
// SITES-COUNT-2: simt.check {{.*}} {simt.site = 2
simt.kernel @k attributes {param_sizes = array<i32: 4>, param_alignments = array<i32: 4>} {
  %zero = arith.constant 0 : i64
  %param = simt.param "n" at 0 align 4 : !simt.buffer<param, 4>
  %n = simt.load %param[] + %zero align 4 : !simt.buffer<param, 4>, i32
  %square = arith.muli %n, %n overflow<nsw> : i32
  %grows = arith.cmpi sgt, %square, %n : i32
  simt.barrier block loc("k.cpp":5:1)
  simt.barrier block loc("k.cpp":5:1)
  simt.require %grows, "n * n > n"
  simt.check %grows, trap "it failed" loc("k.cpp":7:1)
  simt.check %grows, trap "it failed" loc("k.cpp":7:9)
  simt.return
}
