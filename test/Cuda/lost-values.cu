// A witness that rests on a value which was lost in the host code, or on a negative size, is no
// race.
// RUN: %verdicts %s
// RUN: %kernelc check %s --kernel=lost_pitch --allow-unproved 2>&1 | FileCheck %s
// clang-format off
#include <set>
#include <unordered_map>
#define T threadIdx.x
#define ROWS x[blockIdx.x * pitch + T] += 1

int ask();
// CHECK: warning: possible data race: {{.*}} [kc-possible-race]
// CHECK: note: that rests on what the checker lost in the host code: pitch (the value at {{.*}}lost-values.cu:[[#@LINE+13]])
// CHECK: 1 possibly racy
__global__ void lost_pitch(int *x, int pitch) { ROWS; }                                        // possibly racy
__global__ void free_pitch(int *x, int pitch) { ROWS; }                                        // racy
__global__ void lost_axis(int *x) { x[T] += 1; }                                               // possibly racy
__global__ void lost_size(int *x, int n) { __shared__ int s[64]; if (T < n) { s[T] = 1; x[T] = s[63 - T]; } } // racy
__global__ void negative(int *x, int n) { if (n < 0) x[0] = T; }                               // possibly racy: negative
template <int Width> __global__ void doubled(int *x) { x[blockIdx.x * Width + T] += 1; }       // proved
__global__ void doubled_too_far(int *x) { x[blockIdx.x * 96 + T] += 1; }                       // racy
__global__ void one_warp(int *x) { x[T % 32] += 1; }                                           // proved
static __global__ void used_as_key(int *x) { x[T % 64] += 1; }                                 // proved

void run(int *x, int n) {
  lost_pitch<<<4, 64>>>(x, ask());
  free_pitch<<<4, 64>>>(x, n);
  lost_axis<<<ask(), 64>>>(x);
  lost_size<<<1, 64>>>(x, ask());
  negative<<<1, 64>>>(x, n);
  int threads = 32;
  while (threads < n && threads < 512)
    threads *= 2;
  if (n <= 256)
    doubled<256><<<8, threads>>>(x);
  if (n <= 96)
    doubled_too_far<<<8, threads>>>(x);
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  one_warp << <1, device.warpSize >> > (x);
  static std::set<const void *> seen;
  seen.insert((const void *)used_as_key);
  used_as_key<<<1, 64>>>(x);
}

// The address is hashed, the configuration points into itself, and other kernels go the same way.
// RUN: %kernelc check %s --kernel=configured
static __global__ void configured(int *x, int) { x[T % 64] += 1; }                             // proved
static __global__ void configured_too_wide(int *x, int) { x[T % 64] += 1; }                    // racy
// Lost sizes decide only whether this runs twice.
static __global__ void lost_rounds(int *x, int n) { // racy
  __shared__ int carry;
  for (int i = 0; i < n / 1000; ++i) { if (T == 0) carry = i; __syncthreads(); x[blockIdx.x * 64 + T] = carry; }
}
struct Configuration {
  explicit Configuration(int threads) : config{1, dim3(threads), 0, nullptr, &attribute, 1} {}
  cudaLaunchAttribute attribute{};
  cudaLaunchConfig_t config;
};
static void start(void (*kernel)(int *, int), int threads, int *x) {
  static std::unordered_map<size_t, int> counts;
  ++counts[reinterpret_cast<size_t>(kernel) >> 4];
  Configuration own(threads);
  cudaLaunchKernelEx(&own.config, kernel, x, ask());
}
void run_configured(int *x) { start(configured, 64, x), start(configured_too_wide, 128, x), start(lost_rounds, 64, x); }
