// A CUDA program that uses a library from kernelc, lets it use cuBLAS, and launches its emitted
// cubin as the manual says to.
#include "ops.h"

#include <cublas_v2.h>
#include <cuda.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#define CHECK(condition)                                                                           \
  if (!(condition))                                                                                \
  std::exit((std::printf("FAILED: line %d\n", __LINE__), 1))

asm(".section .rodata\n.balign 16\ncubin: .incbin \"ops.cubin\"\n.text");
extern "C" const char cubin[];

template <int Rank> struct Slice {
  const void *data;
  std::int64_t extents[Rank], strides[Rank], unused;
};

__global__ void count(float *x, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x)
    x[i] = i;
}

static void multiply(cudaStream_t stream, const float *a, const float *b, float *c, int n) {
  static cublasHandle_t blas;
  CHECK(blas || cublasCreate(&blas) == 0);
  CHECK(cublasSetStream(blas, stream) == 0);
  const float one = 1, zero = 0;
  CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, b, n, a, n, &zero, c, n) == 0);
}

int main() {
  const int rows = 70, columns = 100, n = rows * columns;
  cudaStream_t stream;
  float *x, *y;
  CHECK(cudaStreamCreate(&stream) == 0);
  CHECK(cudaMallocManaged(&x, n * sizeof(float)) == 0);
  CHECK(cudaMallocManaged(&y, n * sizeof(float)) == 0);

  count<<<1, 256, 0, stream>>>(x, n);
  count<<<1, 256, 0, stream>>>(y, n);
  axpy(stream, 2, x, y, n);
  CHECK(cudaStreamSynchronize(stream) == 0);
  for (int i = 0; i < n; ++i)
    CHECK(y[i] == 3 * i);

  // The borrowed stream comes and goes within the capture.
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == 0);
  axpy(stream, 5, x, y, n);
  CHECK(cudaStreamEndCapture(stream, &graph) == 0);
  CHECK(cudaGraphInstantiate(&replay, graph, 0) == 0);
  CHECK(cudaGraphLaunch(replay, stream) == 0);
  CHECK(cudaGraphLaunch(replay, stream) == 0);
  CHECK(cudaStreamSynchronize(stream) == 0);
  for (int i = 0; i < n; ++i)
    CHECK(y[i] == 13 * i);
  axpy(cudaStreamPerThread, -10, x, y, n);

  CHECK(check_lending(multiply));

  CUmodule module;
  CUfunction function;
  CHECK(cuModuleLoadData(&module, cubin) == 0);
  CHECK(cuModuleGetFunction(&function, module, "add_scaled") == 0);
  Slice<1> in{x, {n}, {1}, 0}, out{y, {n}, {1}, 0};
  float gain = 4;
  void *simt[] = {&in, &gain, &out};
  CHECK(cuLaunchKernel(function, (n + 255) / 256, 1, 1, 256, 1, 1, 0, stream, simt, nullptr) == 0);
  CHECK(cudaStreamSynchronize(stream) == 0);
  for (int i = 0; i < n; ++i)
    CHECK(y[i] == 7 * i);

  CHECK(cuModuleGetFunction(&function, module, "transposed") == 0);
  Slice<2> from{x, {rows, columns}, {columns, 1}, 0}, to{y, {columns, rows}, {rows, 1}, 0};
  void *tile[] = {&to, &from};
  const int pieces = (columns + 31) / 32 * ((rows + 63) / 64);
  CHECK(cuLaunchKernel(function, pieces, 1, 1, TILE_THREADS, 1, 1, TILE_SHARED, stream, tile,
                       nullptr) == 0);
  CHECK(cudaStreamSynchronize(stream) == 0);
  for (int i = 0; i < n; ++i)
    CHECK(y[i] == x[i % rows * columns + i / rows]);
  std::puts("PASSED");
}
