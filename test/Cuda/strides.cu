// With --assume-strides, what only multiplies an index keeps its rows apart.
// RUN: %verdicts %s --assume-strides
// RUN: %kernelc check %s --kernel=rows --assume-strides --report | FileCheck %s
// RUN: %exits 1 %kernelc check %s --kernel=rows 2>&1 | FileCheck %s --check-prefix=DEFAULT
// CHECK: strides.cu:[[#@LINE+6]]: the strides in this index keep its rows apart
// DEFAULT: [kc-possible-race]
// clang-format off
#define T threadIdx.x
#define B blockIdx
struct Tensor { float *data; long sizes[4], strides[4]; };
__global__ void rows(float *x, long s1, long s2) { x[B.x * s1 + B.y * s2 + T] += 1; }             // proved
__global__ void forgets_axis(float *x, long s1, long s2) { x[B.x * s1 + T] += B.y * s2; }         // possibly racy
__global__ void halves_row(float *x, long s1) { x[B.x * s1 + T / 2] += 1; }                       // possibly racy
__global__ void two_layouts(float *x, long s1, long s2) { x[B.x * s1 + T] = x[B.x * s2 + T]; }    // possibly racy
// The grid depends on the width, so that is a size, and the guard is missing.
__global__ void unguarded(float *x, int width) { x[B.y * width + B.x * 64 + T] += 1; }            // possibly racy
__global__ void past_bound(float *x, int width) { if (T <= width) x[B.x * width + T] += 1; }      // possibly racy
__global__ void known_stride(float *x, long s1) { x[B.x * s1 + T] += 1; }                         // racy
__global__ void in_shared(float *x, int s) { __shared__ float t[256]; t[T % 2 * s + T / 2] = T; } // possibly racy
// What multiplies nothing is an offset, and what the host keeps small holds no row.
__global__ void offset(float *x, int by) { x[T + by] = x[T]; }                                    // possibly racy
__global__ void mirrored(float *x, int n) { x[T] = x[n - 1 - T]; }                                // possibly racy
__global__ void other_row(float *x, int s, int k) { x[(B.x + k) * s + T] = x[B.x * s + T]; }      // possibly racy
__global__ void small_step(float *x, int step) { for (int k = 0; k < 3; ++k) x[T * step + k] += 1; } // possibly racy
__global__ void same_offset(float *x, int s, int by) { x[B.x * s + by + T] += 1; }                // proved
__global__ void row_before(float *x, int s) { // possibly racy
  const float left = x[int(B.x) * s + int(T) - 1];
  __syncthreads();
  x[int(B.x) * s + int(T)] = left;
}

__global__ void in_bytes(char *x, long n, long a, long b, long s0, long s1, long s2) { // proved
  const long i = B.x * 64L + T;
  if (i >= n)
    return;
  const long i2 = i / (a * b), i1 = (i - i2 * a * b) / a, i0 = i - i2 * a * b - i1 * a;
  *reinterpret_cast<float *>(x + i0 * s0 + i1 * s1 + i2 * s2) = i;
}

// Neither a test of their alignment nor a common divisor ties the strides to the row's length.
__global__ void aligned(float *x, long n, long s) { if (T < n) x[B.x * s + T] = T; }      // proved
__global__ void in_elements(float *x, long n, long s) { if (T < n) x[B.x * s + T] = T; }  // proved

void run(const Tensor &t) {
  const auto [x, n, s] = t;
  rows<<<dim3(n[1], n[2]), 64>>>(x, s[1], s[2]);
  forgets_axis<<<dim3(n[1], n[2]), 64>>>(x, s[1], s[2]);
  halves_row<<<n[1], 64>>>(x, s[1]);
  two_layouts<<<n[1], 64>>>(x, s[1], s[2]);
  unguarded<<<dim3((int(n[0]) + 63) / 64, n[1]), 64>>>(x, n[0]);
  past_bound<<<n[1], 64>>>(x, n[0]);
  known_stride<<<4, 64>>>(x, 32);
  in_shared<<<1, 64>>>(x, s[0]);
  offset<<<1, 64>>>(x, n[0]);
  mirrored<<<1, 64>>>(x, n[0]);
  other_row<<<8, 64>>>(x, s[1], n[0]);
  small_step<<<1, 64>>>(x, 1 + (n[0] & 1));
  same_offset<<<8, 64>>>(x, s[1], n[0]);
  row_before<<<8, 64>>>(x, s[1]);
  if ((n[0] + s[1]) % 4 == 0)
    aligned<<<8, 64>>>(x, n[0], s[1]);
  in_elements<<<8, 64>>>(x, s[1] / s[0], s[2] / s[0]);
  in_bytes<<<(n[3] + 63) / 64, 64>>>(reinterpret_cast<char *>(x), n[3], n[0], n[1], s[0], s[1], s[2]);
}
