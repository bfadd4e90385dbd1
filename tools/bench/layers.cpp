#include "harness.h"

#include <kc/kernels.h>

using bench::Buffer, bench::stream, bench::tensor, kc::bf16, kc::Index;
using namespace kc::kernels;

extern "C" void run_layer_norm(Buffer out, Buffer x, Buffer weight, Buffer bias) {
  layer_norm(stream(), tensor<bf16, 2>(out), tensor<bf16, 2>(x), tensor<bf16>(weight),
             tensor<bf16>(bias));
}

extern "C" void run_softmax(Buffer out, Buffer x) {
  softmax(stream(), tensor<bf16, 2>(out), tensor<bf16, 2>(x));
}

extern "C" void run_silu_multiply(Buffer out, Buffer both) {
  const auto halves = tensor<bf16, 2>(both);
  const Index half = out.extents[1];
  silu_multiply(stream(), tensor<bf16, 2>(out), halves.slice(1, 0, half),
                halves.slice(1, half, 2 * half));
}

extern "C" void run_transpose(Buffer out, Buffer x) {
  transpose(stream(), tensor<bf16, 2>(out), tensor<bf16, 2>(x));
}

extern "C" void run_scan(Buffer out, Buffer x) {
  scan(stream(), tensor<int, 2>(out), tensor<int, 2>(x));
}

extern "C" void run_argmax(Buffer out, Buffer x) {
  argmax(stream(), tensor<Index>(out), tensor<bf16, 2>(x));
}

extern "C" void run_embedding(Buffer out, Buffer table, Buffer ids) {
  embedding(stream(), tensor<bf16, 2>(out), tensor<bf16, 2>(table), tensor<Index>(ids));
}

template <Pairing How>
static void turn(Buffer out, Buffer x, Buffer cosines, Buffer sines, Buffer positions) {
  rope<How>(stream(), tensor<bf16, 3>(out), tensor<bf16, 3>(x), tensor<float, 2>(cosines),
            tensor<float, 2>(sines), tensor<Index>(positions));
}

extern "C" void run_rope(Buffer out, Buffer x, Buffer cosines, Buffer sines, Buffer positions,
                         std::int64_t interleaved) {
  (interleaved != 0 ? turn<Pairing::interleaved> : turn<Pairing::halves>)(out, x, cosines, sines,
                                                                          positions);
}

/// Keys and values lie side by side along the first axis.
extern "C" void run_update_kv_cache(Buffer caches, Buffer tokens, Buffer slots) {
  auto pages = tensor<bf16, 4>(caches);
  const auto both = tensor<bf16, 3>(tokens);
  const Index each = pages.extent(0) / 2, count = slots.extents[0];
  update_kv_cache(stream(), pages.slice(0, each), pages.slice(each, 2 * each), both.slice(0, count),
                  both.slice(count, 2 * count), tensor<Index>(slots));
}
