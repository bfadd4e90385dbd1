// The checks that depend on data stay in the kernel, and still catch what they must.
// RUN: %kernelc run -I%inputs %s | FileCheck %s --check-prefix=RESULT
// RUN: %kernelc check --report -I%inputs %s | FileCheck %s
// RUN: %exits 1 %kernelc check --forbid-kernel-checks -I%inputs %s 2>&1 | FileCheck %s --check-prefix=FORBID
// RESULT: PASSED
#include "check.h"

#include <climits>

using Ints = kc::Slice<int>;
using Out = kc::DisjointSlice<int>;

// CHECK-LABEL: kernel 'add'
// CHECK-NEXT: proved: no data race, no divergent barrier or collective, {{[0-9]}} of {{[0-9]}} checks
// CHECK-NEXT: launch conditions:
// CHECK-NEXT: kernel_checks.cpp:[[#@LINE+5]]: a.size() == c.size() (required)
// CHECK-NEXT: kernel_checks.cpp:[[#@LINE+7]]: {{.*}}b.size(){{.*}} (checks the index into 'b')
// CHECK-NEXT: checks in the kernel: none
// CHECK-NEXT: unsafe: none
[[kc::kernel, kc::block(64)]] void add(Ints a, Ints b, Out c) {
  kc::require(a.size() == c.size());
  const auto i = kc::index_1d();
  if (int *out = c.get_mut(i))
    *out = a[i] + b[i];
}

// CHECK-LABEL: kernel 'rows'
// CHECK: checks in the kernel:
// CHECK-DAG: kernel_checks.cpp:[[#@LINE+6]]: the index into 'columns', before its loop
// CHECK-DAG: kernel_checks.cpp:[[#@LINE+5]]: the index into 'x', in a loop
// FORBID: kernel_checks.cpp:[[#@LINE+4]]:{{.*}} error: this check remains in 'rows': the index into {{.*}} [kc-unproved]
[[kc::kernel, kc::block(1)]] void rows(Ints starts, Ints columns, Ints x, Out y) {
  const kc::Index row = kc::index_1d();
  for (int j = starts[row], end = starts[row + 1]; j < end; ++j)
    y[row] += x[columns[j]];
}

// CHECK-LABEL: kernel 'offset'
// CHECK: checks in the kernel:
// CHECK-NEXT: whether an index computation overflowed
[[kc::kernel, kc::block(2)]] void offset(Ints pitch, Out y) {
  if (pitch[0] > 0)
    y[int(kc::index_1d()) * pitch[0] * 4] = 1;
}

// CHECK-LABEL: kernel 'tickets'
// CHECK: whether a counter that hands out indices overflowed
// CHECK: unsafe:
// CHECK-NEXT: kernel_checks.cpp:[[#@LINE+3]]: an access to 'z' that may race
[[kc::kernel, kc::block(2)]] void tickets(kc::AtomicSlice<unsigned> next, Out y, Out z) {
  y[next[0].fetch_add(1)] = 1;
  z.unsafe_at(kc::thread_idx().x) = 1;
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto ints = [&](std::vector<int> values) { return stream.upload(values); };
  auto y = stream.zeros<int>(8), z = stream.zeros<int>(2);
  auto fails = [&](auto launch) {
    test::check_throws(kc::Errc::bounds, "", [&] {
      launch();
      stream.sync();
    });
  };
  stream.launch<rows>(kc::Grid{3}, ints({0, 2, 2, 3}), ints({1, 0, 1}), ints({10, 20}), y);
  test::check(stream.download(y) == std::vector{30, 0, 20, 0, 0, 0, 0, 0}, "rows");
  // A loop that does not run checks nothing.
  stream.launch<rows>(kc::Grid{1}, ints({99, 99}), ints({0}), ints({0}), y);
  stream.launch<offset>(kc::Grid{1}, ints({1}), y);
  stream.sync();

  fails([&] { stream.launch<rows>(kc::Grid{1}, ints({0, 2}), ints({0}), ints({0}), y); });
  fails([&] { stream.launch<rows>(kc::Grid{1}, ints({-1, 1}), ints({0}), ints({0}), y); });
  fails([&] { stream.launch<rows>(kc::Grid{1}, ints({0, 1}), ints({1}), ints({0}), y); });
  fails([&] { stream.launch<offset>(kc::Grid{1}, ints({1 << 30}), y); });
  return test::finish();
}
