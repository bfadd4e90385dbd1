// Launches that are too many to follow still use the axes that the kernel forgets.
// RUN: %verdicts %s
// RUN: %exits 1 %kernelc check %s --kernel=namesakes 2>&1 | FileCheck %s
// CHECK: given {{.*}}the host's value on line [[LINE:[0-9]+]] #1 = {{.*}}the host's value on line [[LINE]] #2 =
// clang-format off
__global__ void forgets(int *x) { x[blockIdx.x] += 1; }                   // possibly racy
__global__ void counts(int *x) { x[blockIdx.x] += 1; }                    // proved
__global__ void namesakes(int *x, int s) { x[threadIdx.x * s] += 1; }     // possibly racy
int size();

template <int N> void repeat(int *x) {
  forgets<<<dim3(4, N), 1>>>(x);
  counts<<<N, 1>>>(x);
  if constexpr (N > 1)
    repeat<N - 1>(x);
}
void run(int *x) { repeat<60>(x); }
void once(int *x) { namesakes<<<1, 64>>>(x, size() - size()); }
