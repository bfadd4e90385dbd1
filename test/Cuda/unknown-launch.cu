// A launch whose kernel is not known may be one of any kernel whose address is kept. Its shape is
// lost.
// RUN: %verdicts %s
// clang-format off
#include <set>
__global__ void kept(int *x) { x[threadIdx.x % 64] += 1; }          // possibly racy: whose kernel is not known
__global__ void kept_and_wide(int *x) { x[threadIdx.x % 64] += 1; } // racy
__global__ void not_kept(int *x) { x[threadIdx.x % 64] += 1; }      // proved

void run(int *x, void (*other)(int *), bool wide) {
  static std::set<void *> seen;
  seen.insert(reinterpret_cast<void *>(kept));
  seen.insert(reinterpret_cast<void *>(kept_and_wide));
  kept<<<1, 64>>>(x);
  kept_and_wide<<<1, 128>>>(x);
  not_kept<<<1, 64>>>(x);
  (wide ? kept_and_wide : kept)<<<1, 64>>>(x);
  other<<<1, 128>>>(x);
}
