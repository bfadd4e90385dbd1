// The library's side of primitives.py.
#include "harness.h"

#include <kc/kernels.h>

using bench::Buffer, bench::stream, bench::tensor;
using std::uint32_t;

namespace {
struct IsNegative {
  bool operator()(int value) const { return value < 0; }
};
} // namespace

extern "C" {

void sort_keys(Buffer out, Buffer keys) {
  kc::kernels::sort(stream(), tensor<uint32_t>(out), tensor<const uint32_t>(keys));
}

void sort_pairs(Buffer out_values, Buffer out_keys, Buffer keys, Buffer values) {
  kc::kernels::sort(stream(), tensor<uint32_t>(out_keys), tensor<uint32_t>(out_values),
                    tensor<const uint32_t>(keys), tensor<const uint32_t>(values));
}

void scan_32(Buffer out, Buffer x) {
  kc::kernels::scan(stream(), tensor<int>(out), tensor<const int>(x));
}

void scan_64(Buffer out, Buffer x) {
  kc::kernels::scan(stream(), tensor<kc::Index>(out), tensor<const kc::Index>(x));
}

void select_negative(Buffer out, Buffer count, Buffer x) {
  kc::kernels::select(stream(), tensor<int>(out), tensor<kc::Index>(count), tensor<const int>(x),
                      IsNegative());
}

void histogram(Buffer counts, Buffer x) {
  kc::kernels::histogram(stream(), tensor<int>(counts), tensor<const int>(x));
}

} // extern "C"
