// Flat indices, and arithmetic that is meant to wrap.
// RUN: %verdicts %s
// clang-format off
#define T threadIdx.x
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

template <int Stride> __device__ void warp_per_row(float *x) {
  for (int i = T % 32; i < 40009; i += 32)
    x[ID / 32 * Stride + i] += 1;
}
__global__ void long_rows(float *x) { warp_per_row<40009>(x); }    // proved
__global__ void rows_overlap(float *x) { warp_per_row<40008>(x); } // racy

template <int Reach> __device__ void triangle(float *x) {
  const int row = ID / 10 % 512;
  for (int i = 0; i <= row + Reach; ++i)
    x[(ID / 5120 * 10 + ID % 10) * 512 * 512 + row * 512 + i] += 1;
}
__global__ void to_diagonal(float *x) { triangle<0>(x); }   // proved
__global__ void past_diagonal(float *x) { triangle<2>(x); } // racy

__device__ void columns(float *x, int width, int height) {
  for (int row = 0; row < height; ++row)
    x[row * width + ID] += 1;
}
__global__ void any_block(float *x, int width, int height) { columns(x, width, height); }      // proved
__global__ void one_block_more(float *x, int width, int height) { columns(x, width, height); } // racy

template <int Slip> __device__ void from_digits(float *x, int n, int width, int height) {
  for (int i = ID; i < n; i += blockDim.x * gridDim.x) {
    const int column = i % width, row = (i - column) / width % height;
    const int plane = (i - row * width - column) / (width * height);
    x[(plane * (height - Slip) + row) * width + column] += 1;
  }
}
__global__ void rejoined(float *x, int n, int width, int height) { from_digits<0>(x, n, width, height); }        // proved
__global__ void rejoined_askew(float *x, int n, int width, int height) { from_digits<1>(x, n, width, height); }  // racy

__global__ void patches(float *x, int n, int width, int height, int side) { // proved
  if (ID >= n)
    return;
  const int i = ID, channel = i / width / height;
  x += (channel * side * side * height + i / width % height) * width + i % width;
  for (int down = 0; down < side; ++down)
    for (int across = 0; across < side; ++across, x += width * height)
      *x += 1;
}

__global__ void pitched_volume(cudaPitchedPtr volume, int width, int height) { // proved
  char *row = static_cast<char *>(volume.ptr) + (blockIdx.z * height + blockIdx.y) * volume.pitch;
  if (ID < width)
    reinterpret_cast<float *>(row)[ID] += 1;
}

__device__ unsigned step(unsigned state) { return state * 1664525u + 1013904223u; }
__global__ void counts_hits(int *hits) { // racy
  if (step(step(ID)) & 1024)
    ++*hits;
}
__global__ void beside_generator(int *x) { // racy
  if (step(step(ID)) & 1024)
    x[2 * ID + 1] = 0;
  x[ID / 2 * 2] = T;
}
__global__ void generated(int *x) { x[ID] = step(step(ID)) & 1024 ? x[ID] : 0; }       // proved
__global__ void barrier_by_chance() { if (step(step(ID)) & 1024) __syncthreads(); __syncthreads(); } // divergent
__global__ void hashed(int *x) { x[T * 2654435761u >> 26] = T; }                       // racy
__global__ void narrowed(int *x) { x[static_cast<unsigned char>(ID)] = ID; }           // racy
__global__ void shifted_out(int *x) { // racy
  if (T == 1 || (T == 0 && (1u << (32 - T)) != 5))
    x[blockIdx.x] = T;
}

__device__ constexpr int depth(int n) { return n == 1 ? 0 : 1 + depth(n / 2); }
__global__ void constant_recursion(int *x) { x[(blockIdx.x << depth(64)) + T] = T; } // proved
__global__ void too_shallow(int *x) { x[(blockIdx.x << depth(32)) + T] = T; }        // racy
__global__ void never_ends(int *x) { x[ID] = depth(0); }                             // unproved: recursion

void launch(float *x, int *y, int width, int height, int threads) {
  long_rows<<<100, 256>>>(x);
  rows_overlap<<<100, 256>>>(x);
  to_diagonal<<<640, 32>>>(x);
  past_diagonal<<<640, 32>>>(x);
  any_block<<<width / threads, threads>>>(x, width, height);
  one_block_more<<<width / threads + 1, threads>>>(x, width, height);
  cudaPitchedPtr volume;
  cudaMalloc3D(&volume, make_cudaExtent(width * sizeof(float), height, 4));
  pitched_volume<<<dim3((width + 63) / 64, height, 4), 64>>>(volume, width, height);
  counts_hits<<<1024, 128>>>(y);
  beside_generator<<<1024, 128>>>(y);
  generated<<<1024, 128>>>(y);
  barrier_by_chance<<<1024, 128>>>();
  hashed<<<1, 128>>>(y);
  narrowed<<<1024, 128>>>(y);
  shifted_out<<<1024, 32>>>(y);
  constant_recursion<<<2, 64>>>(y);
  too_shallow<<<2, 64>>>(y);
  never_ends<<<2, 64>>>(y);
}
