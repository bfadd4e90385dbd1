// One array that reaches a kernel under two names is still one.
// RUN: %verdicts %s
// clang-format off
#include <cstdint>
#include <utility>
#include <vector>
#define SHIFT(name) __global__ void name(float *to, const float *from) { to[threadIdx.x] = from[threadIdx.x + 1]; }
SHIFT(same_entry)     // racy
SHIFT(other_entry)    // proved
SHIFT(same_cell)      // racy
SHIFT(other_cell)     // proved
SHIFT(in_vector)      // racy
SHIFT(as_integer)     // racy
SHIFT(carved_apart)   // proved
SHIFT(joined_later)   // racy
SHIFT(swapped_at_times) // proved
SHIFT(many_choices)   // possibly racy

void run(float *x, float *y, int n) {
  float *table[] = {x, y}, *cells[2];
  for (int i = 0; i < 2; ++i)
    cudaMalloc(&cells[i], 1024);
  for (int i = 0; i < n; ++i) {
    same_entry<<<1, 64>>>(table[i & 1], table[(i + 2) & 1]);
    other_entry<<<1, 64>>>(table[i & 1], table[(i + 1) & 1]);
    same_cell<<<1, 64>>>(cells[i % 2], cells[(i + 2) % 2]);
    other_cell<<<1, 64>>>(cells[i % 2], cells[1 - i % 2]);
  }
  std::vector<float *> list{x, x};
  in_vector<<<1, 64>>>(list[0], list[1]);
  as_integer<<<1, 64>>>(x, reinterpret_cast<float *>(reinterpret_cast<uintptr_t>(x) + 16));
  carved_apart<<<1, 64>>>(x, reinterpret_cast<float *>((reinterpret_cast<uintptr_t>(x) + 256 + 127) & ~uintptr_t(127)));
}

void loops(float *x, float *y, int n) {
  float *p = x, *q = y, *r = x, *s = y;
  for (int i = 0; i < n; ++i) {
    joined_later<<<1, 64>>>(p, q);
    if (i == 6)
      q = p;
    swapped_at_times<<<1, 64>>>(r, s);
    if (i % 3 == 0)
      std::swap(r, s);
  }
}

void choices(float *x, float *y, float *z, int bits) {
  float *p = y;
  if (bits & 1) p = x;
  if (bits & 2) p = z;
  if (bits & 4) p = z + 1;
  if (bits & 8) p = z + 2;
  if (bits & 16) p = z + 3;
  if (bits & 32) p = z + 4;
  many_choices<<<1, 64>>>(x, p);
}
