// What only nvcc takes is rewritten by its tokens, and what merely looks like it is left alone.
// RUN: %verdicts %s
// clang-format off
#define T threadIdx.x
struct Counter { __device__ Counter() : count(0) {} int count; };
template <typename V> struct Box { V value; };
template <typename V> int operator<<(Box<V>, int) { return 64; }
template int operator<< <int>(Box<int>, int);
static_assert(sizeof "<< < asm(\"%x\" : )" == 18);

__global__ void spaced(int *x, int) { x[T % 64] += 1; }        // proved
__global__ void over_lines(int *x, int) { x[T % 64] += 1; }    // racy
template <typename V> __global__ void half_spaced(V *x) { x[T % 64].value += 1; } // proved
__global__ void constructed(int *x) { // racy
  /* é */ __shared__ Counter one; __shared__ Counter many[64];
  many[T].count = T;
  one.count = x[T]; // here
}
#define LANE(lane) asm("mov.u32 %0, " "%laneid;" : "=r"(lane))
__global__ void in_macro(int *x) { int lane; LANE(lane); x[lane] = T; } // proved

void run(int *x, Box<int> *boxes) {
  spaced << <1, (256 >> 2) >> > (x, 4 >> 1);
  over_lines << /* grid */
      <1, 128 >>
      > (x, 0);
  half_spaced<Box<int>><<<1, 64 >> > (boxes);
  constructed<<<1, 64>>>(x);
  in_macro<<<1, 32>>>(x);
}
