// Which of the host's values are one and the same, and which are powers of two.
// RUN: %verdicts %s
// clang-format off
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#define T threadIdx.x
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

__device__ void plane(int *x, int width) { x[blockIdx.y * width + ID] = T; }
__global__ void scanned(int *x, int width) { plane(x, width); }         // proved
__global__ void streamed(int *x, int width) { plane(x, width); }        // proved
__global__ void scanned_again(int *x, int width) { plane(x, width); }   // possibly racy
__global__ void kept(int *x, int width) { plane(x, width); }            // possibly racy
__global__ void kept_in_struct(int *x, int width) { plane(x, width); }  // possibly racy
__global__ void copied_back(int *x, int width) { plane(x, width); }     // possibly racy
__global__ void copied_later(int *x, int width) { plane(x, width); }    // possibly racy
__global__ void in_global(int *x, int width) { plane(x, width); }       // proved
__global__ void global_changes(int *x, int width) { plane(x, width); }  // possibly racy
__global__ void in_member(int *x, int width) { plane(x, width); }       // proved
__global__ void member_changes(int *x, int width) { plane(x, width); }  // possibly racy
__global__ void square(int *x, int width) { plane(x, width); }          // proved

void elsewhere();
void remember(int *);
struct Option { int *place; };
static void parse(const Option &option) { elsewhere(), *option.place = rand(); }
static void read_sizes(FILE *file, int &width, int *height) { elsewhere(), fscanf(file, "%d %d", &width, height); }
static int global_width;
void widen() { elsewhere(), ++global_width; }

void from_file(int *x, FILE *file) {
  int width, height;
  read_sizes(file, width, &height);
  const dim3 grid(width / 64, 8), other(height / 64, 8);
  for (int i = 0; i < 10; ++i) {
    elsewhere();
    scanned<<<grid, 64>>>(x, width);
  }
  if (width == height)
    square<<<other, 64>>>(x, width);
  read_sizes(file, width, &height);
  scanned_again<<<grid, 64>>>(x, width);
}
void from_stream(int *x) {
  int width;
  std::cin >> width;
  const dim3 grid(width / 64, 8);
  elsewhere();
  streamed<<<grid, 64>>>(x, width);
}
void through_pointers(int *x) {
  int a, b = 128, c = 128, d;
  remember(&a);
  cudaMemcpyAsync(&d, x, sizeof d, cudaMemcpyDeviceToHost);
  const dim3 of_a(a / 64, 8), of_d(d / 64, 8);
  elsewhere();
  kept<<<of_a, 64>>>(x, a);
  parse({&b});
  kept_in_struct<<<dim3(2, 8), 64>>>(x, b);
  cudaMemcpy(&c, x, sizeof c, cudaMemcpyDeviceToHost);
  copied_back<<<dim3(2, 8), 64>>>(x, c);
  cudaDeviceSynchronize();
  copied_later<<<of_d, 64>>>(x, d);
}
void from_global(int *x) {
  const dim3 grid(global_width / 64, 8);
  cudaDeviceSynchronize();
  puts("launching");
  in_global<<<grid, 64>>>(x, global_width);
  elsewhere();
  global_changes<<<grid, 64>>>(x, global_width);
}
struct Picture { int width, *pixels, *staged; };
void from_member(const Picture &picture) {
  const dim3 grid(picture.width / 64, 8);
  cudaMemcpy(picture.pixels, picture.staged, 64, cudaMemcpyHostToDevice);
  in_member<<<grid, 64>>>(picture.pixels, picture.width);
  elsewhere();
  member_changes<<<grid, 64>>>(picture.pixels, picture.width);
}

__device__ void butterfly(int *x, unsigned stride) {
  const unsigned low = 2 * ID - (ID & (stride - 1));
  x[low] += x[low + stride];
}
__global__ void masked(int *x, unsigned stride) { butterfly(x, stride); }         // proved
__global__ void masked_or_not(int *x, unsigned stride) { butterfly(x, stride); }  // racy
__global__ void factored(int *x, unsigned stride) { butterfly(x, stride); }       // proved
__global__ void three_left(int *x, unsigned stride) { butterfly(x, stride); }     // racy
__global__ void rounded(int *x, unsigned stride) { butterfly(x, stride); }        // proved
__global__ void nested(int *x, unsigned stride) { butterfly(x, stride); }         // proved
__global__ void halved_any(int *x, unsigned stride) { butterfly(x, stride); }     // possibly racy
__global__ void up_to_64(int *x) { x[64 * blockIdx.x + T] = T; }                  // proved
__global__ void up_to_128(int *x) { x[64 * blockIdx.x + T] = T; }                 // racy

static bool is_power(unsigned n) { return n != 0 && (n & (n - 1)) == 0; }
static unsigned odd_part(unsigned n) {
  while (n % 2 == 0)
    n >>= 1;
  return n;
}
static unsigned round_up(unsigned n) {
  --n;
  n |= n >> 1, n |= n >> 2, n |= n >> 4, n |= n >> 8, n |= n >> 16;
  return n + 1;
}
void with_powers(int *x, unsigned a, unsigned b, unsigned n) {
  if (is_power(a) && a <= 64)
    masked<<<n, 64>>>(x, a);
  if (is_power(a) || a == 6)
    masked_or_not<<<n, 64>>>(x, a);
  if (odd_part(b) == 1 && b >= 4 && b <= 32)
    factored<<<n, 64>>>(x, b);
  if (odd_part(b) == 3)
    three_left<<<n, 64>>>(x, b);
  if (a >= 1 && a <= 20)
    rounded<<<n, 64>>>(x, round_up(a));
  for (unsigned size = 2; size <= n; size *= 2)
    for (unsigned stride = size / 2; stride > 0; stride /= 2)
      nested<<<n, 64>>>(x, stride);
  for (unsigned stride = n / 2; stride > 0; stride /= 2)
    halved_any<<<n, 64>>>(x, stride);
  for (int threads = 64; threads > 0; threads /= 2)
    up_to_64<<<2, threads>>>(x);
  for (int threads = 1; threads <= 128; threads *= 2)
    up_to_128<<<2, threads>>>(x);
}

// The one caller never reaches two of these launches, which are then taken as they are written.
template <int Threads> __global__ void chosen(int *x) { x[Threads * blockIdx.x + T] = T; } // proved
__global__ void chosen_wrongly(int *x) { x[8 * blockIdx.x + T] = T; }                      // racy
static void choose(int *x, int threads) {
  if (threads == 16)
    chosen<16><<<2, threads>>>(x), chosen_wrongly<<<2, threads>>>(x);
  else
    chosen<32><<<2, threads>>>(x);
}
void with_one_choice(int *x) { choose(x, 32); }

__device__ void rows_of_64(int *x) { x[64 * blockIdx.x + T] = T; }
__global__ void from_list(int *x) { rows_of_64(x); }      // proved
__global__ void from_structs(int *x) { rows_of_64(x); }   // proved
__global__ void from_changed(int *x) { rows_of_64(x); }   // possibly racy
__global__ void either(int *x) { rows_of_64(x); }         // proved
__global__ void either_or_more(int *x) { rows_of_64(x); } // racy
__global__ void configured(int *x) { rows_of_64(x); }     // proved
__global__ void in_steps(int *x) { x[blockIdx.x * blockDim.x + (T ^ 31)] = T; } // proved
void with_few_sizes(int *x, int n, int m) {
  for (const int threads : {8, 32, 64})
    from_list<<<2, threads>>>(x);
  const struct { int blocks, threads; } runs[] = {{1000, 64}, {500, 16}};
  for (const auto &run : runs)
    from_structs<<<run.blocks, run.threads>>>(x);
  int sizes[] = {16, 32, 64};
  sizes[m] = 128;
  from_changed<<<2, sizes[n]>>>(x);
  if (n == 16 || n == 64)
    either<<<2, n>>>(x);
  if (m == 16 || m > 64)
    either_or_more<<<2, m>>>(x);
  const cudaLaunchConfig_t config{dim3(n), dim3(64)};
  cudaLaunchKernelEx(&config, configured, x);
  for (int threads = 32; threads <= n; threads += 32)
    in_steps<<<2, threads>>>(x);
}

// A case keeps what made it, a small struct its fields, and a minimum its operands.
template <int Width> __global__ void by_head(int *x, int channels) { x[blockIdx.y * channels + blockIdx.x * Width + threadIdx.x] += 1; } // proved
__global__ void head_too_wide(int *x, int channels) { x[blockIdx.y * channels + blockIdx.x * 128 + threadIdx.x] += 1; } // racy
struct Rows { int width, pitch; };
__global__ void small_struct(int *x, Rows rows) { if (threadIdx.x < rows.width) x[blockIdx.x * rows.pitch + threadIdx.x] += 1; } // proved
__global__ void small_struct_short(int *x, Rows rows) { if (threadIdx.x < rows.width) x[blockIdx.x * rows.pitch + threadIdx.x] += 1; } // racy
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define CAPPED x[((blockIdx.z * 8 + blockIdx.y) * 8 + blockIdx.x) * 512 + (threadIdx.z * 8 + threadIdx.y) * 8 + threadIdx.x] += 1
__global__ void capped(int *x) { CAPPED; }          // proved
__global__ void capped_too_high(int *x) { CAPPED; } // racy
void run_relations(int *x, int channels, int heads) {
  if (heads <= 0 || (channels / heads != 64 && channels / heads != 128))
    return;
  if (channels / heads == 64) {
    by_head<64><<<dim3(heads, 4), channels / heads>>>(x, channels);
    head_too_wide<<<dim3(heads, 4), channels / heads>>>(x, channels);
  }
}
void run_others(int *x, int a, int b, int c, int d, int e) {
  small_struct<<<4, 256>>>(x, {a, a + 1});
  small_struct_short<<<4, 256>>>(x, {a, a - 1});
  capped<<<dim3(LEAST(d, 8), LEAST(e, 8)), dim3(LEAST(a, 8), LEAST(b, 8), LEAST(c, 8))>>>(x);
  capped_too_high<<<dim3(LEAST(d, 8), LEAST(e, 9), 2), dim3(LEAST(a, 8), LEAST(b, 8), LEAST(c, 8))>>>(x);
}

// A field of the file's own variable is one of the constants that are ever stored in it.
static dim3 flat_grid(rand() % 8, 1), deep_grid, lent_grid;
void resize(int columns) { flat_grid = dim3(columns, 1), deep_grid = dim3(columns, 1, 2); }
void lend(dim3 *);
#define BY_COLUMN x[blockIdx.x * 64 + threadIdx.x] += 1
__global__ void in_flat_grid(int *x) { BY_COLUMN; } // proved
__global__ void in_deep_grid(int *x) { BY_COLUMN; } // possibly racy
__global__ void in_lent_grid(int *x) { BY_COLUMN; } // possibly racy
void run_grids(int *x) {
  lend(&lent_grid);
  in_flat_grid<<<dim3(flat_grid.x, 1, flat_grid.z), 64>>>(x);
  in_deep_grid<<<dim3(deep_grid.x, 1, deep_grid.z), 64>>>(x);
  in_lent_grid<<<dim3(lent_grid.x, 1, lent_grid.z), 64>>>(x);
}

// A power of two passes the test for one.
__global__ void for_other_sizes(int *x, int n) { x[threadIdx.x % 64] += n; } // proved
__global__ void for_powers(int *x, int n) { x[threadIdx.x % 64] += n; }      // racy
void run_sizes(int *x, int most) {
  for_other_sizes<<<1, 64>>>(x, 3);
  for (int n = 1; n <= most; n *= 2)
    (n & (n - 1)) != 0 ? for_other_sizes<<<1, 128>>>(x, n) : for_powers<<<1, 128>>>(x, n);
}

// A vector that is made from a list is a table, until something changes it.
#include <vector>
#define BY_PITCH x[blockIdx.x * pitch + threadIdx.x] += 1
__global__ void listed(int *x, int pitch) { BY_PITCH; }         // proved
__global__ void listed_short(int *x, int pitch) { BY_PITCH; }   // racy
__global__ void listed_and_set(int *x, int pitch) { BY_PITCH; } // possibly racy
__global__ void listed_and_more(int *x, int pitch) { BY_PITCH; } // possibly racy
__global__ void listed_twice(int *x, int pitch) { BY_PITCH; }   // possibly racy
void run_lists(int *x, int other) {
  const std::initializer_list<int> common = {32};
  std::vector<int> first(common), second(common);
  first[0] = 64;
  listed_twice<<<4, 64>>>(x, second[0]);
  std::vector<int> wide = {64, 128, 256, 512, 1024, 2048}, mixed = {64, 32}, set = {64, 128}, grown = {64, 128};
  set[other % 2] = other;
  grown.push_back(other);
  for (const int pitch : wide)
    listed<<<4, 64>>>(x, pitch);
  for (size_t i = 0; i < mixed.size(); ++i)
    listed_short<<<4, 64>>>(x, mixed[i]);
  for (const int pitch : set)
    listed_and_set<<<4, 64>>>(x, pitch);
  for (const int pitch : grown)
    listed_and_more<<<4, 64>>>(x, pitch);
}
