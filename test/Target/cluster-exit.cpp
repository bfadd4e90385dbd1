// No block exits while another of its cluster may still reach its shared memory.
// RUN: %kernelc build --emit=ptx %s | FileCheck %s
#include <kc/device.h>

// CHECK: mapa
// CHECK: st.
// CHECK: barrier.cluster.wait
// CHECK: ret;
[[kc::kernel, kc::block(64)]] void outlives() {
  int *far = nullptr;
  {
    kc::ClusterShared<int, 2, 64> array;
    far = &array(1 - kc::block_idx().x % 2, kc::thread_idx().x);
  }
  *far = 1;
}
