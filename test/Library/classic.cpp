// The benchmark's classic kernels are proved, and give their references' results.
// RUN: %run %s -O0
#include "../../tools/bench/classic/all.h"
#include "check.h"

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  for (const Classic &classic : classics) {
    Run run(stream, /*is_benchmark=*/false);
    classic.drive(run);
    test::check(run.passed(), classic.name);
  }
  return test::finish();
}
