#include "harness.h"

[[kc::kernel, kc::block(256)]]
void one(kc::Slice<float> a, kc::Slice<float> b, kc::DisjointSlice<float> c) {
  auto i = kc::index_1d();
  if (float *out = c.get_mut(i))
    *out = a[i] + b[i];
}

[[kc::kernel, kc::block(256)]]
void four(kc::Slice<float> a, kc::Slice<float> b, kc::DisjointSlice<float> c) {
  kc::require(a.size() == c.size() && b.size() == c.size());
  const kc::Index first = 4 * kc::index_1d();
  if (first + 4 <= c.size()) {
    for (int k = 0; k < 4; ++k)
      c[first + k] = a[first + k] + b[first + k];
  } else {
    for (kc::Index i = first; i < c.size(); ++i)
      c[i] = a[i] + b[i];
  }
}

using bench::Buffer, bench::tensor;

extern "C" void add_one(Buffer a, Buffer b, Buffer c) {
  bench::stream().launch<one>(kc::cover(c.extents[0]), tensor<float>(a), tensor<float>(b),
                              tensor<float>(c));
}

extern "C" void add_four(Buffer a, Buffer b, Buffer c) {
  bench::stream().launch<four>(kc::cover((c.extents[0] + 3) / 4), tensor<float>(a),
                               tensor<float>(b), tensor<float>(c));
}
