// A program that knows nothing of kernelc or CUDA, for the CPU device.
#include "ops.h"

#include <cstdio>

static void multiply(CUstream_st *, const float *a, const float *b, float *c, int n) {
  for (int i = 0; i < n * n; ++i) {
    c[i] = 0;
    for (int k = 0; k < n; ++k)
      c[i] += a[i / n * n + k] * b[k * n + i % n];
  }
}

int main() {
  const float x[] = {1, 2, 3};
  float y[] = {10, 20, 30};
  axpy(nullptr, 2, x, y, 3);
  std::puts(y[0] == 12 && y[2] == 36 && check_lending(multiply) ? "PASSED" : "FAILED");
}
