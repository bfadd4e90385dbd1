// docs/examples/vecadd.cpp in CUDA, for compile_time.py.
#include <cstdio>
#include <vector>

__global__ void vecadd(const float *a, const float *b, float *c, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    c[i] = a[i] + b[i];
}

int main() {
  const int n = 1024;
  std::vector<float> host_a(n), host_b(n), sum(n);
  for (int i = 0; i < n; ++i) {
    host_a[i] = 0.5f * i;
    host_b[i] = 1.0f / (i + 1);
  }

  const std::size_t bytes = n * sizeof(float);
  float *a = nullptr, *b = nullptr, *c = nullptr;
  cudaMalloc(&a, bytes);
  cudaMalloc(&b, bytes);
  cudaMalloc(&c, bytes);
  cudaMemcpy(a, host_a.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemcpy(b, host_b.data(), bytes, cudaMemcpyHostToDevice);
  vecadd<<<(n + 255) / 256, 256>>>(a, b, c, n);
  cudaMemcpy(sum.data(), c, bytes, cudaMemcpyDeviceToHost);

  for (int i = 0; i < n; ++i) {
    if (sum[i] != host_a[i] + host_b[i]) {
      std::printf("FAILED: element %d is %g\n", i, sum[i]);
      return 1;
    }
  }
  std::printf("PASSED: all %d elements correct\n", n);
}
