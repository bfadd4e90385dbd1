#include "harness.h"

[[kc::kernel, kc::block(256)]]
void accumulate(kc::Slice<float> a, kc::Slice<float> b, kc::DisjointSlice<float> c) {
  auto i = kc::index_1d();
  if (float *out = c.get_mut(i))
    *out += a[i] + b[i];
}

namespace {

template <class Shape>
void time_launches(const Shape &shape, const bench::Buffer (&buffers)[3], std::int64_t count,
                   double *microseconds) {
  static auto *stream = new kc::Stream(kc::Device::gpu().new_stream());
  auto a = bench::tensor<float>(buffers[0]), b = bench::tensor<float>(buffers[1]),
       c = bench::tensor<float>(buffers[2]);
  *microseconds = bench::host_microseconds(count, [&] {
    if constexpr (std::is_same_v<Shape, kc::Cover>)
      stream->launch<accumulate>(shape, a, b, c);
    else
      stream->launch(shape, a, b, c);
  });
  stream->sync();
}

} // namespace

using bench::Buffer;

extern "C" void prepared(Buffer a, Buffer b, Buffer c, std::int64_t count, double *microseconds) {
  time_launches(kc::prepare<accumulate>(kc::Device::gpu(), kc::cover(c.extents[0])), {a, b, c},
                count, microseconds);
}

extern "C" void unprepared(Buffer a, Buffer b, Buffer c, std::int64_t count, double *microseconds) {
  time_launches(kc::cover(c.extents[0]), {a, b, c}, count, microseconds);
}
