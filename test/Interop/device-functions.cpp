// --emit=device-functions gives PTX that has NVIDIA's calling convention.
//
// RUN: %kernelc build --emit=device-functions %s | FileCheck %s
// RUN: %exits 1 %kernelc build --emit=device-functions -DCOLLECTIVE %s 2>&1 | FileCheck %s --check-prefix=REFUSED
#include <kc/device.h>

struct Point {
  float x, y, z;
};

// CHECK: .visible .func (.param .align 4 .b8 func_retval0[12]) shifted(
// CHECK-NEXT: .param .align 4 .b8 shifted_param_0[12]
// CHECK: %tid.x
extern "C" [[kc::device]] Point shifted(Point point) {
#ifdef COLLECTIVE
  // REFUSED: device-functions.cpp:[[#@LINE+1]]:{{.*}} error: a function for nvcc's kernels cannot use
  kc::sync_threads();
#endif
  point.z += static_cast<float>(kc::thread_idx().x);
  return point;
}
