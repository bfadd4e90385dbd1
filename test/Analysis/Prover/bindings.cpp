// What a proof takes for granted of the compiled code is true of it.
// RUN: %kernelc build --emit=ptx -I%inputs %s -o - | FileCheck %s
// RUN: %run %s
#include "check.h"

using Floats = kc::Slice<float>;
using Out = kc::DisjointSlice<float>;

// The sum steers the warp, so no lane may fuse its own product into it.
// CHECK-LABEL: .entry steered_by_sum(
// CHECK-NOT: fma
// CHECK: ret;
extern "C" [[kc::kernel, kc::block(32)]] void steered_by_sum(Floats x, Floats y, Out out) {
  const kc::Index i = kc::index_1d();
  const float sum = kc::warp::sum(x[i] * y[i]);
  out[i] = sum > 0 ? kc::warp::shuffle(x[i], 3) : sum;
}

extern "C" [[kc::kernel, kc::block(32)]] void steered_by_sign(Floats x, Out out) {
  const kc::Index i = kc::index_1d();
  const float most = kc::warp::max(x[i]);
  out[i] = std::signbit(most) ? kc::warp::shuffle(-1.0F - x[i], 3) : 1.0F;
}

// Past the loop `key` is small, but only if the loop is really there.
// CHECK-LABEL: .entry after_endless_loop(
// CHECK: setp.{{.*}}, 6{{[34]}};
// CHECK: ld.shared
extern "C" [[kc::kernel, kc::block(64)]] void after_endless_loop(kc::Slice<unsigned> keys,
                                                                 Out out) {
  kc::Shared<float, 64> table;
  table[kc::thread_idx().x] = 1;
  kc::sync_threads();
  const unsigned key = keys[kc::index_1d()];
  while (key >= 64) {
  }
  out[kc::index_1d()] = table[key];
}

// This loop has an effect until LLVM finds its stores to be dead.
// CHECK-LABEL: .entry after_emptied_loop(
// CHECK: pmevent
// CHECK: ld.shared
extern "C" [[kc::kernel, kc::block(64)]] void after_emptied_loop(kc::Slice<unsigned> keys,
                                                                 Out out) {
  kc::Shared<float, 64> table;
  table[kc::thread_idx().x] = 1;
  kc::sync_threads();
  const unsigned key = keys[kc::index_1d()];
  [[maybe_unused]] int unread[4];
  while (key >= 64)
    unread[key % 4] = 1;
  out[kc::index_1d()] = table[key];
}

// A GPU gives 0 for a shift by 32 or more, so the top bit may be clear after all.
// CHECK-LABEL: .entry after_long_shift(
// CHECK: trap;
extern "C" [[kc::kernel, kc::block(64)]] void after_long_shift(kc::Slice<unsigned> counts,
                                                               Out out) {
  kc::Shared<float, 64> table;
  table[kc::thread_idx().x] = 1;
  kc::sync_threads();
  out[kc::index_1d()] = table[~(~0U << counts[kc::index_1d()]) >> 25];
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto out = stream.zeros<float>(32);
  auto check_all_alike = [&](test::Location at = test::Location::current()) {
    const std::vector<float> lanes = stream.download(out);
    test::check_equal(lanes, std::vector(32, lanes[0]), at);
  };
  // Fused, even lanes would get 2^-24 and odd ones its opposite.
  constexpr float inexact = 1 + 0x1p-12F;
  std::vector<float> x(32), y(32);
  x[0] = x[1] = y[0] = inexact;
  y[1] = -inexact;
  stream.launch<steered_by_sum>(kc::Grid{1}, stream.upload(x), stream.upload(y), out);
  check_all_alike();

  for (int lane = 0; lane < 32; ++lane)
    x[lane] = lane % 3 == 0 ? 0.0F : -0.0F;
  stream.launch<steered_by_sign>(kc::Grid{1}, stream.upload(x), out);
  check_all_alike();
  return test::finish();
}
