// The kernels of vecadd.cpp, as one writes them in CUDA.
#include "harness.h"

__global__ void __launch_bounds__(256) one(const float *__restrict__ a, const float *__restrict__ b,
                                           float *__restrict__ c, std::int64_t n) {
  const std::int64_t i = blockIdx.x * std::int64_t{256} + threadIdx.x;
  if (i < n)
    c[i] = a[i] + b[i];
}

__global__ void __launch_bounds__(256)
    four(const float4 *__restrict__ a, const float4 *__restrict__ b, float4 *__restrict__ c,
         std::int64_t n) {
  const std::int64_t i = blockIdx.x * std::int64_t{256} + threadIdx.x;
  if (i < n) {
    const float4 x = a[i], y = b[i];
    c[i] = {x.x + y.x, x.y + y.y, x.z + y.z, x.w + y.w};
  }
}

extern "C" void add_one(bench::Buffer a, bench::Buffer b, bench::Buffer c) {
  const std::int64_t n = c.extents[0];
  one<<<(n + 255) / 256, 256>>>(a.as<float>(), b.as<float>(), c.as<float>(), n);
}

extern "C" void add_four(bench::Buffer a, bench::Buffer b, bench::Buffer c) {
  const std::int64_t n = c.extents[0] / 4;
  four<<<(n + 255) / 256, 256>>>(a.as<float4>(), b.as<float4>(), c.as<float4>(), n);
}
