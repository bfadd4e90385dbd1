// On the CPU device, gdb stops on a kernel's line and shows its variables.
//
// REQUIRES: gdb
// RUN: %kernelc build -g %s -o %t
// RUN: gdb -q -nx -batch %t -ex 'break debugger.cpp:29 if position == 70' -ex run \
// RUN:   -ex 'print factor' -ex 'print loaded' -ex 'print pair' -ex 'print *element' \
// RUN:   -ex 'print in.data_.extents' -ex 'backtrace 1' | FileCheck %s
#include <kc/kc.h>

struct Pair {
  int low, high;
};

[[kc::kernel, kc::block(64)]]
void scale(kc::Slice<float> in, float factor, kc::DisjointSlice<float> out) {
  auto i = kc::index_1d();
  const kc::Index position = i;
  if (float *element = out.get_mut(i)) {
    const float loaded = in[i];
    const Pair pair = {kc::thread_idx().x, static_cast<int>(kc::block_idx().x)};
    // CHECK: Breakpoint 1, scale
    // CHECK: [[#@LINE+7]] *element = loaded
    // CHECK: $1 = 2.5
    // CHECK: $2 = 4
    // CHECK: $3 = {low = 6, high = 1}
    // CHECK: $4 = 0
    // CHECK: $5 = {128}
    // CHECK: #0 scale {{.*}}debugger.cpp:[[#@LINE+1]]
    *element = loaded * factor + static_cast<float>(pair.low + pair.high + position);
  }
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto in = stream.upload(std::vector<float>(128, 4)), out = stream.zeros<float>(128);
  stream.launch<scale>(kc::cover(128), in, 2.5f, out);
  stream.sync();
}
