// Variables, pointers and the types that pass through them.
// RUN: %verdicts %s --block=64 --grid=4
// clang-format off
#include <cstdint>
#include <cstdio>
#include <cuda_fp16.h>

#define ID (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void reversed(float *x) { // proved
  __shared__ float s[64];
  s[threadIdx.x] = x[ID];
  __syncthreads();
  x[ID] = s[63 - threadIdx.x];
}
__global__ void reversed_early(float *x) { // racy
  __shared__ float s[64];
  s[threadIdx.x] = x[ID];      // here
  x[ID] = s[63 - threadIdx.x]; // here
}
__global__ void unused_read(int *x) { // racy
  int next = x[ID + 1];               // here
  x[ID] = 0;
}
__global__ void row_overrun(float *x) { // racy
  __shared__ float s[8][7];
  s[threadIdx.x / 8][threadIdx.x % 8] = x[ID];
}

// All `extern` arrays are one.
extern __shared__ float floats[];
extern __shared__ short shorts[];
__global__ void two_views(float *x) { // racy
  floats[threadIdx.x] = x[ID];
  shorts[threadIdx.x] = 1;
}
__global__ void carved(float *x) { // proved
  short *rest = reinterpret_cast<short *>(floats + blockDim.x);
  floats[threadIdx.x] = x[ID];
  rest[threadIdx.x] = shorts[2 * threadIdx.x];
}

union Scratch {
  int narrow[64];
  long long wide[64];
};
template <bool Waits> __device__ void reuse(int *x) {
  __shared__ Scratch s;
  s.narrow[threadIdx.x] = x[ID];
  __syncthreads();
  x[ID] = s.narrow[threadIdx.x ^ 1];
  if (Waits)
    __syncthreads();
  s.wide[threadIdx.x] = x[ID];
}
__global__ void union_reused(int *x) { reuse<true>(x); }        // proved
__global__ void union_reused_early(int *x) { reuse<false>(x); } // racy

__device__ int total, cells[256];
__managed__ int managed[256];
__constant__ int step;
__constant__ int order[4] = {2, 0, 3, 1};
__constant__ int clash[4] = {2, 0, 2, 1};
__global__ void own_cell() { cells[ID] = managed[ID]++; }                       // proved
__global__ void one_cell() { total += ID; }                                     // racy
__global__ void set_by_host(int *x) { x[ID * step] = ID; }                      // racy
__global__ void permuted(int *x) { x[ID / 4 * 4 + order[ID % 4]] = ID; }        // proved
__global__ void not_permuted(int *x) { x[ID / 4 * 4 + clash[ID % 4]] = ID; }    // racy

__global__ void vectors(const float4 *in, float *out) { // proved
  reinterpret_cast<float4 *>(out)[ID] = __ldg(in + ID);
  out[4 * ID + 3] += 1;
}
__global__ void vectors_overlap(const float4 *in, float *out) { // racy
  reinterpret_cast<float4 *>(out)[ID] = in[ID];
  out[4 * ID + 4] += 1;
}
__global__ void fields(int2 *x) { x[ID].x = x[ID ^ 1].y; }                  // proved
__global__ void bytes(char *x) { x[ID] = ID; }                              // proved
__global__ void halves(half2 *x) { x[ID] = __hfma2(x[ID], x[ID], x[ID]); }  // proved
struct Bits {
  unsigned low : 4, high : 4;
};
__global__ void bit_fields(Bits *x) { // racy
  if (ID == 0)
    x->low = 1;
  if (ID == 1)
    x->high = 1;
}

struct Matrix {
  int width;
  float *data;
};
__global__ void in_struct(Matrix a, Matrix b) { a.data[ID] = b.data[ID + a.width]; } // proved
__global__ void in_struct_racy(Matrix a) { a.data[ID] = a.data[ID + a.width]; }      // racy
__global__ void behind_pointer(const Matrix *a) { a->data[ID] = 1; }                 // proved
__global__ void behind_pointer_racy(const Matrix *a) { a->data[ID / 2] = ID; }       // racy
__global__ void read_rows(float **rows, float *x) { x[ID] = rows[ID][3]; }           // proved
__global__ void write_rows(float **rows) { rows[ID][0] = ID; }                       // unproved

// Each side of a test of a pointer counts.
__global__ void when_null(float *x, const float *bias) { // racy
  if (!bias)
    x[0] = ID;
}
__global__ void when_unaligned(float *x) { // racy
  x[reinterpret_cast<uintptr_t>(x) % 16 == 0 ? ID : ID / 2] = ID;
}
__global__ void when_equal(float *x, float *y) { // racy
  if (x != y)
    x[0] = ID;
}
__global__ void through_integer(float *x) { // proved
  *reinterpret_cast<float *>(reinterpret_cast<uintptr_t>(x) + 4 * size_t(ID)) = ID;
}
__global__ void through_integer_racy(float *x) { // racy
  *reinterpret_cast<float *>(reinterpret_cast<uintptr_t>(x) + 4 * size_t(ID)) = x[0];
}
__global__ void swapped(float *x, int steps) { // proved
  __shared__ float a[64], b[64];
  float *sides[2] = {a, b};
  for (int i = 0; i < steps; ++i) {
    sides[i & 1][threadIdx.x] = sides[1 - (i & 1)][63 - threadIdx.x];
    __syncthreads();
  }
}
__global__ void shared_pointer(float *x) { // unproved
  __shared__ float *row[2];
  row[threadIdx.x % 2] = x; // kernelc-ignore
  __syncthreads();
  row[1][0] = x[ID];
}
__global__ void walked(float *x, int n) { // proved
  for (float *p = x + ID; p < x + n; p += blockDim.x * gridDim.x)
    *p *= 2;
}

__global__ void textured(cudaTextureObject_t t, float *x) { // proved
  float sine, cosine;
  sincosf(tex2D<float>(t, threadIdx.x, blockIdx.x), &sine, &cosine);
  x[ID] = sine + tex1Dfetch<float4>(t, ID).y + cosine;
  printf("%f\n", sine);
}
__global__ void sine_into_one(float *x) { sincosf(ID, x + ID + 1, x); }                       // racy
__global__ void surface(cudaSurfaceObject_t s) { surf2Dwrite(1.f * ID, s, 4 * ID, 7); }       // proved
__global__ void surface_racy(cudaSurfaceObject_t s) { surf2Dwrite(1.f * ID, s, 2 * ID & ~3, 7); } // racy

// Undefined behaviour elsewhere in a kernel excuses no race.
__device__ int forgets_to_return(int *x) { x[1 + ID] = 0; }
__global__ void after_no_return(int *x) { // racy
  forgets_to_return(x);
  x[0] = ID;
}
__global__ void after_overrun(int *x) { // racy
  int own[2];
  own[2] = 1;
  x[0] = ID;
}
__global__ void after_division(int *x, int *y) { // racy
  y[ID] = 100 / ID;
  if (ID < 2)
    x[0] = ID;
}

// nvcc runs no constructor of a shared object, and Clang would refuse one.
struct Total {
  __device__ Total() : sum(0) {}
  int sum;
};
template <int Spacing> __device__ void add_to_totals(int *x) {
  __shared__ Total totals[64], all;
  totals[threadIdx.x / Spacing].sum = x[threadIdx.x];
  if (threadIdx.x == 0)
    all.sum = 0;
}
__global__ void constructed(int *x) { add_to_totals<1>(x); }       // proved
__global__ void constructed_pairs(int *x) { add_to_totals<2>(x); } // racy
__global__ void constructed_once(int *x) { // racy
  static __shared__ Total total;
  total.sum = x[threadIdx.x]; // here
}

// A read counts even if its value only goes into a local array.
template <int Shift> __device__ void through_registers(float4 *x, int n) {
  float own[4];
  *reinterpret_cast<float4 *>(own) = x[64 * blockIdx.x + threadIdx.x + Shift];
  x[64 * blockIdx.x + threadIdx.x].x = own[n % 4];
}
__global__ void own_vector(float4 *x, int n) { through_registers<0>(x, n); }  // proved
__global__ void next_vector(float4 *x, int n) { through_registers<1>(x, n); } // racy

__global__ void picked_row(int **rows, int n) { // unproved
  rows[n][64 * blockIdx.x + threadIdx.x] = rows[0][64 * blockIdx.x + threadIdx.x + 1];
}
