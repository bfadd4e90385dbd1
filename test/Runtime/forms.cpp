// Which form a launch takes, and the one line about a large problem that takes a slow one.
// RUN: %kernelc run -I%inputs --arch=sm_90a %s 2>&1 | FileCheck %s --implicit-check-not=kc-slow
#include "check.h"

#include <kc/kc.h>

using kc::f16, kc::Form, kc::Index;

[[kc::tile_kernel]] void corner(kc::TileOut<float, 64, 64> c, kc::Slice<f16, 2> a,
                                kc::Slice<f16, 2> b, kc::Slice<f16> bias) {
  c.store(kc::mma(kc::load<64, 64>(a, 0, 0), kc::load<64, 64>(b, 0, 0), kc::Tile<float, 64, 64>()) +
          kc::cast<float>(kc::load<64>(bias, 0)));
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  auto c = stream.zeros<float>(64, 64);
  const auto a = stream.zeros<f16>(64, 64);
  const auto bias = stream.zeros<f16>(65);
  auto form_for = [&](Index rows, Index columns) {
    stream.launch<corner>(kc::partition<64, 64>(c), a, stream.zeros<f16>(rows, columns),
                          bias.slice(0, 1, 65));
    return kc::last_form();
  };
  test::check(form_for(64, 65) == Form::general);
  test::check(form_for(4096, 2048) == Form::tma);
  // CHECK: kernel 'corner' takes its general form, {{.*}} because 'b' (extents [4096, 2049]
  // CHECK-SAME: has rows that do not start at multiples of 16 bytes [kc-slow]
  test::check(form_for(4096, 2049) == Form::general);
  test::check(form_for(4096, 2051) == Form::general);
  return test::finish();
}
