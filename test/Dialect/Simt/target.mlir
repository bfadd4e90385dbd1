// What each architecture can do, and that an op of a tile kernel needs its capability.
// RUN: kernelc-opt %s --simt-attach-target=arch=sm_75 | FileCheck %s -DHAS=none -DBYTES=101376
// RUN: kernelc-opt %s --simt-attach-target=arch=sm_86 | FileCheck %s -DHAS='tensor_cores|async_copy|reductions' -DBYTES=101376
// RUN: kernelc-opt %s --simt-attach-target=arch=sm_90a --simt-verify-limits | kernelc-opt \
// RUN:   | FileCheck %s -DHAS='tensor_cores|async_copy|tma|clusters|warpgroups|reductions|wide_atomics|multicast|early_start|wide_double_products' -DBYTES=232448
// RUN: kernelc-opt %s --simt-attach-target=arch=sm_120 | FileCheck %s -DHAS='tensor_cores|async_copy|tma|clusters|reductions|wide_atomics|early_start|wide_double_products' -DBYTES=101376
// RUN: kernelc-opt %s --simt-attach-target=arch=sm_90 --simt-verify-limits --verify-diagnostics
// RUN: not kernelc-opt %s --simt-attach-target=arch=sm_1 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// CHECK: simt.target = #simt.target<[[HAS]], shared_bytes = [[BYTES]]>
// UNKNOWN: error: unknown GPU architecture 'sm_1'
simt.kernel @k attributes {tile} {
  simt.async_commit
  // expected-error @+1 {{expected a target with warpgroups, but got #simt.target<tensor_cores|async_copy|tma|clusters|reductions|wide_atomics|multicast|early_start|wide_double_products,}}
  simt.set_registers grow 232
  simt.return
}
