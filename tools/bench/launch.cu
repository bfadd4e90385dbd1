// The kernel of launch.cpp, launched through the driver and through the CUDA runtime.
#include "harness.h"

#include <cuda.h>

__global__ void accumulate(const float *a, const float *b, float *c, std::int64_t n) {
  const std::int64_t i = blockIdx.x * std::int64_t{256} + threadIdx.x;
  if (i < n)
    c[i] += a[i] + b[i];
}

static cudaStream_t new_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

using bench::Buffer;

// Errors need no check here: the script finds any launch that did not happen.
extern "C" void driver(Buffer a, Buffer b, Buffer c, std::int64_t count, double *microseconds) {
  static const cudaStream_t stream = new_stream();
  void *entry = nullptr;
  cudaGetDriverEntryPointByVersion("cuLaunchKernel", &entry, 12000, cudaEnableDefault);
  const auto launch = reinterpret_cast<decltype(&cuLaunchKernel)>(entry);
  CUfunction function = nullptr;
  cudaGetFuncBySymbol(&function, reinterpret_cast<const void *>(accumulate));
  void *arguments[] = {&a.data, &b.data, &c.data, &c.extents[0]};
  const unsigned blocks = (c.extents[0] + 255) / 256;
  *microseconds = bench::host_microseconds(
      count, [&] { launch(function, blocks, 1, 1, 256, 1, 1, 0, stream, arguments, nullptr); });
  cudaStreamSynchronize(stream);
}

extern "C" void runtime(Buffer a, Buffer b, Buffer c, std::int64_t count, double *microseconds) {
  static const cudaStream_t stream = new_stream();
  const std::int64_t n = c.extents[0];
  *microseconds = bench::host_microseconds(count, [&] {
    accumulate<<<(n + 255) / 256, 256, 0, stream>>>(a.as<float>(), b.as<float>(), c.as<float>(), n);
  });
  cudaStreamSynchronize(stream);
}
