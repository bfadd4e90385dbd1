// What the host code says of a kernel's shape and arguments.
// RUN: %verdicts %s
// clang-format off
#include <cassert>
#include <cstdlib>
#include <utility>

#define T threadIdx.x
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

__device__ void rows_of_64(int *x) { x[64 * blockIdx.x + T] = T; }
__global__ void fits(int *x) { rows_of_64(x); }          // proved
__global__ void too_wide(int *x) { rows_of_64(x); }      // racy
__global__ void once_too_wide(int *x) { rows_of_64(x); } // racy
__global__ void from_table(int *x) { rows_of_64(x); }    // proved
__global__ void table_too_wide(int *x) { rows_of_64(x); } // racy
__global__ void tested(int *x) { rows_of_64(x); }        // proved
__global__ void clamped(int *x) { rows_of_64(x); }       // proved
__global__ void by_api(int *x) { rows_of_64(x); }        // proved
__global__ void escapes(int *x) { rows_of_64(x); }       // racy
__global__ void picked(int *x) { rows_of_64(x); }        // proved
__global__ void or_picked(int *x) { rows_of_64(x); }     // proved
__global__ void half_warp(int *x) { // proved
  x[T] = __shfl_sync(0xffff, x[T], 0);
}
__global__ void not_launched(int *x) { rows_of_64(x); }  // racy
__global__ void __launch_bounds__(64) bounded(int *x) { rows_of_64(x); } // proved

// An axis that is never read is 1, unless a launch says otherwise.
__global__ void one_block(int *x) { x[T] += 1; }      // proved
__global__ void unknown_blocks(int *x) { x[T] += 1; } // racy
__global__ void two_blocks(int *x) { x[T] += 1; }     // racy
__global__ void some_blocks(int *x) { x[T] += 1; }    // racy
__global__ void two_rows(int *x) { x[ID] += 1; }      // racy
__global__ void every_thread(int *x) { *x += 1; }     // racy

__device__ void plane(int *x, int width) { x[blockIdx.y * width + ID] = T; }
__global__ void constant_width(int *x, int width) { plane(x, width); } // proved
__global__ void related_width(int *x, int width) { plane(x, width); }  // proved
__global__ void rounded_up(int *x, int width) { plane(x, width); }     // racy
__global__ void any_width(int *x, int width) { plane(x, width); }      // racy
__global__ void asserted(int *x, int width) { // proved
  plane(x, width);
  assert(width >= gridDim.x * blockDim.x);
}
__global__ void assumed(int *x, int width) { // proved
  __builtin_assume(width >= gridDim.x * blockDim.x);
  plane(x, width);
}
__global__ void guarded(int *x, int width) { // proved
  if (ID < width)
    plane(x, width);
}
__global__ void assertion_fails(int *x) { // unproved: no launch
  assert(blockDim.x == 32);
  *x = T;
}
struct Image {
  int *pixels;
  short height;
  int width;
};
__global__ void in_struct(Image image) { plane(image.pixels, image.width); } // proved
__global__ void pitched(char *x, size_t pitch, int width) { // proved
  if (ID < width)
    reinterpret_cast<int *>(x + blockIdx.y * pitch)[ID] = T;
}
__global__ void butterfly(int *x, int stride) { // proved
  const int low = 2 * ID - (ID & (stride - 1));
  x[low] += x[low + stride];
}
__global__ void optional(int *x, int *log) { // proved
  if (log)
    *log = T;
}

__global__ void shifted(const int *in, int *out) { out[ID] = in[ID + 1]; }          // proved
__global__ void shifted_in_place(const int *in, int *out) { out[ID] = in[ID + 1]; } // racy
__global__ void maybe_in_place(const int *in, int *out) { out[ID] = in[ID + 1]; }   // racy
__global__ void swapped(const int *in, int *out) { out[ID] = in[ID + 1]; }          // proved
__global__ void swapped_badly(const int *in, int *out) { out[ID] = in[ID + 1]; }    // racy
__global__ void handed_on(const int *in, int *out) { out[ID] = in[ID + 1]; }        // proved
__global__ void one_image(Image in, Image out) { out.pixels[ID] = in.pixels[ID + 1]; } // racy
__global__ void in_place(const int *in, int *out) { out[ID] = -in[ID]; }            // proved
__global__ void overlapping(const int *in, int *out) { out[ID] = -in[ID]; }         // racy
__global__ void restricted(const int *__restrict__ in, int *out) { out[ID] = -in[ID]; } // aliased
__global__ void read_twice(const int *__restrict__ a, const int *__restrict__ b, int *c) { // proved
  c[ID] = a[ID] * b[ID];
}

__constant__ int spacing = 1;
__global__ void spaced(int *x) { x[spacing * ID] = T; } // possibly racy

template <int Threads> __global__ void templated(int *x) { x[Threads * blockIdx.x + T] = T; } // proved
template <typename Function> __global__ void apply(Function function) { function(ID); }       // proved

template <typename... Arguments> void repeat(void (*function)(Arguments...), Arguments... arguments) {
  for (int i = 0; i < 10; ++i)
    function(arguments...);
}
static int blocks_for(int n, int threads) { return (n + threads - 1) / threads; }
static void start(int *x, int threads) { from_table<<<blocks_for(1000, threads), threads>>>(x); }
void keep(void *);

void launch(int *x, int *y, int n) {
  fits<<<n, 64>>>(x);
  too_wide<<<n, 65>>>(x); // here
  once_too_wide<<<n, 64>>>(x);
  once_too_wide<<<n, 128>>>(x); // here
  int sizes[] = {16, 32, 64}, more[] = {64, 96};
  for (int i = 0; i < 3; ++i)
    repeat(start, x, sizes[i]);
  for (int threads : more)
    table_too_wide<<<n, threads>>>(x);
  if (n <= 64)
    tested<<<2, n>>>(x);
  clamped<<<2, n < 64 ? n : 64>>>(x);
  void *arguments[] = {&x};
  cudaLaunchKernel(reinterpret_cast<void *>(by_api), n, 64, arguments);
  (n > 9 ? picked : or_picked)<<<n, 64>>>(x);
  switch (n) {
  case 16:
    half_warp<<<1, n>>>(x);
  }
  escapes<<<n, 64>>>(x);
  keep(reinterpret_cast<void *>(escapes));
}

void launch_more(int *x, int *y, int n) {
  unknown_blocks<<<n, 64>>>(x);
  two_blocks<<<2, 64>>>(x);
  if (n > 1000)
    some_blocks<<<blocks_for(n, 64), 64>>>(x);
  two_rows<<<n, dim3(32, 2)>>>(x);

  constant_width<<<dim3(4, n), 64>>>(x, 256);
  related_width<<<dim3(n / 64, 8), 64>>>(x, n);
  rounded_up<<<dim3(blocks_for(n, 64), 8), 64>>>(x, n);
  in_struct<<<dim3(n / 64, 8), 64>>>({x, 8, n});
  char *rows;
  size_t pitch;
  cudaMallocPitch(&rows, &pitch, n * sizeof(int), 8);
  pitched<<<dim3(blocks_for(n, 64), 8), 64>>>(rows, pitch, n);
  for (int stride = 1; stride < n; stride *= 2)
    butterfly<<<n / 128, 64>>>(x, stride);
  optional<<<1, 64>>>(x, nullptr);
  assertion_fails<<<1, 64>>>(x);

  int *buffer;
  cudaMalloc(&buffer, 4096);
  int *same = buffer;
  shifted<<<n, 64>>>(x, y);
  shifted_in_place<<<n, 64>>>(buffer, same);
  in_place<<<n, 64>>>(x, x);
  overlapping<<<2, 64>>>(x + 100, x);
  restricted<<<n, 64>>>(same, buffer); // here
  read_twice<<<n, 64>>>(x, x, y);

  cudaMemcpyToSymbol(spacing, &n, sizeof n);
  spaced<<<n, 64>>>(x);
  templated<32><<<n, 32>>>(x);
  templated<256><<<n, 256>>>(x);
  apply<<<n, 64>>>([=] __device__(int i) { x[i] = y[i + 1]; });
}

void launch_in_turns(int *x, int *y, int n) {
  maybe_in_place<<<n, 64>>>(x, n > 9 ? x : y);
  one_image<<<n, 64>>>({x, 1, n}, {x, 1, n});
  int *from = x, *to = y;
  for (int i = 0; i < n; ++i, std::swap(from, to))
    swapped<<<n, 64>>>(from, to);
  for (int i = 0, *a = x, *b = y; i < n; ++i, a = b, b = a)
    swapped_badly<<<n, 64>>>(a, b);
  for (int i = 0, *old = x, *fresh; i < n; ++i, old = fresh) {
    cudaMalloc(&fresh, 4096);
    handed_on<<<n, 64>>>(old, fresh);
  }
}

// What the host cannot know: whether a call fails, what a kernel writes, what another file does.
__global__ void after_failure(int *x) { rows_of_64(x); }  // possibly racy
__global__ void managed(int *x) { rows_of_64(x); }        // possibly racy
__global__ void managed_copy(int *x) { rows_of_64(x); }   // possibly racy
__global__ void after_own_call(int *x) { rows_of_64(x); } // possibly racy
__managed__ int wide = 0;
int tuned_threads;
extern "C" void cudaTune();
void with_unknowns(int *x) {
  int *spare;
  after_failure<<<2, cudaMalloc(&spare, 1 << 30) == cudaSuccess ? 64 : 128>>>(x);
  wide = 0;
  cudaDeviceSynchronize();
  managed<<<2, wide ? 128 : 64>>>(x);
  tuned_threads = 64;
  cudaTune();
  after_own_call<<<2, tuned_threads>>>(x);
  cudaMallocManaged(&spare, 4);
  *spare = 64;
  cudaMemcpy(spare, x, 4, cudaMemcpyDeviceToDevice);
  managed_copy<<<2, *spare>>>(x);
}

__global__ void in_graph(int *x) { rows_of_64(x); }      // proved
__global__ void node_widened(int *x) { rows_of_64(x); }  // racy
void add_nodes(cudaGraph_t graph, int *x, int n) {
  void *arguments[] = {&x};
  cudaGraphNode_t node;
  cudaKernelNodeParams launch = {reinterpret_cast<void *>(in_graph), dim3(n), dim3(64), 0, arguments};
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch);
  launch.func = reinterpret_cast<void *>(node_widened);
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch);
  launch.blockDim.x = 128;
  cudaGraphKernelNodeSetParams(node, &launch);
}
