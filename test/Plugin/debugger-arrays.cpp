// `kernelc debug` shows slices and shared arrays, and a breakpoint can pick a thread and a block.
//
// REQUIRES: gdb
// RUN: %kernelc debug %s --tool-flags="-q -nx -batch -x %S/Inputs/arrays.gdb" | FileCheck %s
#include <kc/kc.h>

#include <numeric>

[[kc::kernel, kc::block(4)]] void reverse(kc::Slice<int, 2> in, kc::DisjointSlice<int> out) {
  kc::Shared<int, 4> row;
  const int thread = kc::thread_idx().x;
  row[thread] = in(kc::block_idx().x, thread);
  kc::sync_threads();
  out[kc::index_1d()] = row[3 - thread];
}
// CHECK: Breakpoint 1, reverse
// CHECK: $1 = 2
// CHECK: $2 = {1, 0, 0}
// CHECK: $3 = {4, 1, 1}
// CHECK: $4 = kc::Shared of 4 = {1, 4, 7, 10}
// CHECK: $5 = kc::Slice of 3 x 4 = {0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11}
// CHECK: $6 = 10
// CHECK: $7 = 8
// CHECK: $8 = 12
// CHECK: $9 = 4
// CHECK: $10 = 9

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  std::vector<int> values(12);
  std::iota(values.begin(), values.end(), 0);
  auto in = stream.upload(values, 4, 3);
  auto out = stream.zeros<int>(12);
  stream.launch<reverse>(kc::Grid{3}, in.permute(1, 0), out);
  stream.sync();
}
