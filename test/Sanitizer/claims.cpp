// Under --sanitize, a run tests what the prover erased or believed.
// RUN: %kernelc build --sanitize --emit=simt -I%inputs %s -o - | FileCheck %s
// RUN: %kernelc build --emit=simt -I%inputs %s -o - | FileCheck %s --check-prefix=PLAIN
// RUN: %kernelc run --sanitize -I%inputs %s | FileCheck %s --check-prefix=RESULT
// PLAIN-NOT: prover
// RESULT: PASSED
#include "check.h"

using Ints = kc::Slice<int>;
using Out = kc::DisjointSlice<int>;

// CHECK-LABEL: simt.kernel @removed_checks
// CHECK-DAG: the prover removed the check of the index into 'table'
// CHECK-DAG: the prover removed the check of the index into 'out'
// CHECK-DAG: an index computation overflowed, which the prover ruled out
// CHECK-DAG: a value is not {{.*}}thread_idx().x{{.*}}, as the prover took it to be
extern "C" [[kc::kernel, kc::block(64)]] void removed_checks(Out out, int offset) {
  kc::Shared<int, 64> table;
  const int t = kc::thread_idx().x;
  table[t] = t;
  kc::sync_threads();
  out[kc::block_idx().x * 64 + (t + offset)] = table[63 - t];
}

// CHECK-LABEL: simt.kernel @tickets
// CHECK: a counter gave out a number twice
extern "C" [[kc::kernel, kc::block(64)]] void tickets(kc::AtomicSlice<int> next, Out out) {
  out[next[0].fetch_add(1)] = 1;
}

// The prover takes an input for constant. This kernel reaches one through its neighbour.
// CHECK-LABEL: simt.kernel @changes_its_input
// CHECK: a value is not the same in the whole launch
extern "C" [[kc::kernel, kc::block(1)]] void changes_its_input(Out out, Ints in, int change) {
  out[2 * kc::block_idx().x + (in[0] & 1)] = 1;
  if (change != 0)
    out.unsafe_data()[out.size()] = change;
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto all = stream.zeros<int>(129);
  auto out = all.slice(0, 128);
  stream.launch<removed_checks>(kc::Grid{2}, out, 0);
  stream.launch<tickets>(kc::Grid{2}, stream.zeros<int>(1), out);
  stream.launch<changes_its_input>(kc::Grid{2}, out, all.slice(128, 129), 0);
  stream.sync();
  test::check_throws(kc::Errc::trap, "kernelc is at fault", [&] {
    stream.launch<changes_its_input>(kc::Grid{2}, out, all.slice(128, 129), 1);
    stream.sync();
  });
  return test::finish();
}
