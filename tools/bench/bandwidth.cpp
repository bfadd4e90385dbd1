#include "harness.h"

#include <kc/kernels.h>

using bench::Buffer, bench::stream, bench::tensor, kc::bf16;

extern "C" void add(Buffer out, Buffer a, Buffer b) {
  kc::kernels::map(
      stream(), tensor<float>(out), [](float x, float y) { return x + y; }, tensor<float>(a),
      tensor<float>(b));
}

extern "C" void sum(Buffer out, Buffer x) {
  kc::kernels::sum(stream(), tensor<float>(out), tensor<float>(x));
}

extern "C" void softmax(Buffer out, Buffer x) {
  kc::kernels::softmax(stream(), tensor<bf16, 2>(out), tensor<bf16, 2>(x));
}

extern "C" void rms_norm(Buffer out, Buffer x, Buffer weight) {
  kc::kernels::rms_norm(stream(), tensor<bf16, 2>(out), tensor<bf16, 2>(x), tensor<bf16>(weight));
}
