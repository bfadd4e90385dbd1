// A witness that rests on a value which was lost in the host code, or on a negative size, is no
// race.
// RUN: %verdicts %s
// RUN: %kernelc check %s --kernel=lost_pitch --allow-unproved 2>&1 | FileCheck %s
// clang-format off
#include <cstdio>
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

// The program may keep an array of indices distinct, unless that comes from outside.
// RUN: %kernelc check %s --kernel=filled_places --allow-unproved 2>&1 | FileCheck %s --check-prefix=DATA
// DATA: note: that rests on the contents of 'places', which the program fills
__global__ void filled_places(int *x, const int *places) { x[places[T]] = T; }                 // possibly racy
__global__ void free_places(int *x, const int *places) { x[places[T]] = T; }                   // racy
__global__ void one_place(int *x, const int *places) { x[places[blockIdx.x]] = T; }            // racy
__global__ void histogram(int *x, const int *places) { x[places[T]] += 1; }                    // racy
const int *sort_places();
void run_places(int *x, const int *places) {
  filled_places<<<1, 64>>>(x, sort_places());
  free_places<<<1, 64>>>(x, places);
  one_place<<<1, 64>>>(x, sort_places());
  histogram<<<1, 64>>>(x, sort_places());
}

// What the command line gives is free, until something limits it unseen.
__global__ void parsed_pitch(int *x, int pitch) { ROWS; }                                      // racy
__global__ void tested_pitch(int *x, int pitch) { ROWS; }                                      // proved
__global__ void limited_pitch(int *x, int pitch) { ROWS; }                                     // possibly racy
bool is_option(const char *);
static int parse(char **words, int least) {
  int value = 64;
  for (; *words; ++words)
    if (const int given = atoi(*words); is_option(*words) && (least == 0 || given >= least))
      value = given;
  return value;
}
static int parse(char **words) {
  int value = 64;
  for (; *words; ++words)
    if (is_option(*words))
      value = atoi(*words);
  return value;
}
void run_options(int *x, char **words) {
  parsed_pitch<<<4, 64>>>(x, parse(words));
  if (const int pitch = parse(words); pitch >= 64)
    tested_pitch<<<4, 64>>>(x, pitch);
  limited_pitch<<<4, 64>>>(x, parse(words, 64));
}

// A large lost size may bring a second block into play, but not drive a loop past its row.
__global__ void in_place(const int *x, int *sums, int n) { // racy
  int sum = 0;
  for (int i = blockIdx.x * 64 + T; i < n; i += 64 * gridDim.x) sum += x[i];
  if (T == 0) sums[blockIdx.x] = sum;
}
__global__ void long_row(int *x, int n) { for (int i = 0; i < n; ++i) x[blockIdx.x * 128 + i] += 1; } // possibly racy
// The callers rule this launch out, so its pitch is not free.
__global__ void never_reached(int *x, int pitch) { ROWS; }                                     // possibly racy
static void start_unless(bool skips, int *x, int pitch) { if (!skips) never_reached<<<4, 64>>>(x, pitch); }
void run_sizes(int *x) {
  const int n = ask();
  in_place<<<(n + 63) / 64, 64>>>(x, x, n);
  long_row<<<4, 1>>>(x, n);
  start_unless(true, x, 64);
}

// An instance that only traps cannot race, and a lost value may keep the host from it.
// RUN: %kernelc check %s --kernel='stub*' 2>&1 | FileCheck %s --check-prefix=STUB
// STUB: warning: 'stub<16>' does nothing but trap on this architecture [kc-contract]
#define UNLESS_32 if (Lanes != 32) printf("no code for %d lanes", Lanes), __trap(); x[T] += 1
template <int Lanes> __global__ void stub(int *x) { UNLESS_32; }                               // proved
template <int Lanes> __global__ void sure_stub(int *x) { UNLESS_32; }                          // unproved
__global__ void traps_late(int *x) { x[0] = T; __trap(); }                                     // unproved
void run_stubs(int *x) {
  const int lanes = ask();
  lanes == 16 ? stub<16><<<1, lanes>>>(x) : stub<32><<<1, lanes>>>(x);
  traps_late<<<1, lanes>>>(x);
  sure_stub<16><<<1, 16>>>(x);
}

// A lost width of a block is ordinarily that of a warp.
#define BY_ROW if (threadIdx.y == 0) x[T] = __shfl_xor_sync(~0u, x[T], 1)
__global__ void lost_width(int *x) { BY_ROW; }                                                 // unproved
__global__ void half_width(int *x) { BY_ROW; }                                                 // divergent
void run_widths(int *x) { lost_width<<<1, dim3(ask(), 4)>>>(x), half_width<<<1, dim3(16, 4)>>>(x); }
