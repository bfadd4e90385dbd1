// The checks in a function that is applied to elements run, whether or not its result is used.
// RUN: %run %s
#include "check.h"

#include <cassert>

using Out = kc::TileOut<int, 256>;
using In = kc::Slice<int>;

static int add_positive(int a, int b) {
  assert(a > 0 && b > 0);
  return a + b;
}

[[kc::tile_kernel]] void void_map(Out out, In x) {
  kc::map([](int e) { assert(e > 0); }, kc::load_like(x, out) * 2);
}
[[kc::tile_kernel]] void unused_map(Out out, In x) {
  const auto checked = kc::map([](int e) { return add_positive(e, 1); }, kc::load_like(x, out));
  static_cast<void>(checked + 1);
}
[[kc::tile_kernel]] void in_loop(Out out, In x) {
  for (kc::Index i = 0; i < x.size() / 64; ++i)
    kc::map([](int e) { e > 0 ? void() : __builtin_trap(); }, kc::load<64>(x, i));
}
[[kc::tile_kernel]] void unused_reduce(Out out, In x) {
  kc::reduce<0>(kc::load_like(x, out), add_positive);
}
[[kc::tile_kernel]] void unused_scan(Out out, In x) {
  kc::scan<0>(kc::load_like(x, out), add_positive);
}

/// The function never gets its operands in the wrong order, not even for a result that is dropped.
[[kc::tile_kernel]] void ordered_scan(Out out) {
  out.store(kc::scan<0>(kc::iota<0, 256>(), [](int earlier, int later) {
    assert(earlier < later);
    return later;
  }));
}

template <auto Kernel> static void check_traps(kc::Stream &stream) {
  auto out = stream.zeros<int>(256), x = stream.full(1, 256);
  auto run = [&] {
    stream.launch<Kernel>(out.partition<256>(), x);
    stream.sync();
  };
  run();
  // A trap would cost a GPU its context.
  if (stream.device().is_gpu())
    return;
  stream.fill(x.slice(201, 202), -1000);
  test::check_throws(kc::Errc::trap, "checks.cpp", run);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  check_traps<void_map>(stream);
  check_traps<unused_map>(stream);
  check_traps<in_loop>(stream);
  check_traps<unused_reduce>(stream);
  check_traps<unused_scan>(stream);

  auto out = stream.zeros<int>(256);
  stream.launch<ordered_scan>(out.partition<256>());
  test::check_equal(stream.download(out)[200], 200);
  return test::finish();
}
