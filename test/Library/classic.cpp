// The benchmark's classic kernels are proved, and give their references' results.
// RUN: %run %s -O0
//
// Views and iterators leave no check in a kernel.
// RUN: echo '#include "tools/bench/classic/views.h"' > %t.cpp
// RUN: %kernelc check --forbid-kernel-checks -I%root %t.cpp
#include "../../tools/bench/classic/all.h"
#include "../../tools/bench/classic/expert.h"
#include "../../tools/bench/classic/views.h"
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
