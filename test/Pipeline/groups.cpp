// A file with many kernels is compiled in groups, each with its own images.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build -c --arch=sm_90a --report -I%inputs %s -o %t.o | FileCheck %s
// RUN: grep -ac '^\.target sm_90a' %t.o | FileCheck %s --check-prefix=IMAGES

// CHECK-DAG: kernel 'add<0>' for sm_90a
// CHECK-DAG: kernel 'add<12>' for sm_90a
// CHECK-DAG: kernel 'add<24>' for sm_90a
// IMAGES: {{^3$}}

#include "check.h"

template <int N> [[kc::kernel]] void add(kc::DisjointSlice<int> out, kc::Slice<int> places) {
  if (const kc::Index i = kc::block_idx().x * kc::block_dim().x + kc::thread_idx().x;
      i < out.size())
    out[i] = places[places[i]] + N;
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto out = stream.zeros<int>(2);
  auto check = [&]<int N> {
    stream.launch<add<N>>(kc::cover(2), out, stream.upload(std::vector{1, 0}));
    test::check_equal(stream.download(out), std::vector{N, N + 1});
  };
  [&]<int... N>(std::integer_sequence<int, N...>) {
    (check.template operator()<N>(), ...);
  }(std::make_integer_sequence<int, 25>());

  // The last group's checks have their own sites.
  test::check_throws(kc::Errc::bounds, "add<24>", [&] {
    stream.launch<add<24>>(kc::cover(2), out, stream.upload(std::vector{0, 7}));
    stream.sync();
  });
  return test::finish();
}
