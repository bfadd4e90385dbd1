// A kernel from nvcc that calls device_functions.cpp.
#include "functions.h"

#include <cstdio>

__managed__ int right;

__global__ void call_all() {
  const int i = global_thread();
  const float sides[] = {3.0F * i, 4.0F * i};
  const Small small = swapped({static_cast<short>(i), 7});
  const Point point = scaled({1, 2, static_cast<float>(i)}, 2);
  const Large large = reversed({{1, 2, 3, 4, static_cast<double>(i)}}, -1);
  atomicAdd(&right, i == blockIdx.x * 64 + threadIdx.x && small.low == 7 && small.high == i &&
                        point.x == 2 && point.y == 4 && point.z == 2 * i &&
                        large.weights[0] == i - 1 && large.weights[4] == 0 &&
                        fabsf(norm_of(sides, 2) - 5 * i) < 1e-3F);
}

int main() {
  call_all<<<2, 64>>>();
  const bool passed = cudaDeviceSynchronize() == cudaSuccess && right == 128;
  std::puts(passed ? "PASSED" : "FAILED");
  return passed ? 0 : 1;
}
