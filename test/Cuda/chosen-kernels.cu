// A kernel that is picked first and launched later gets the shape of that launch.
// RUN: %verdicts %s
// clang-format off
#include <set>
#define BODY { x[threadIdx.x % 64] += 1; }
__global__ void narrow(int *x) BODY                       // proved
__global__ void other(int *x) { x[threadIdx.x % 32] += 1; } // racy
__global__ void kept(int *x) BODY                         // proved

int log_launch(const char *);
static void launch(void (*kernel)(int *), int *x, bool extended) {
  static std::set<void *> seen;
  seen.insert(reinterpret_cast<void *>(kernel));
  log_launch("start");
  if (extended) {
    const cudaLaunchConfig_t config{dim3(1), dim3(64)};
    cudaLaunchKernelEx(&config, kernel, x);
  } else {
    kernel<<<1, 64>>>(x);
  }
}

void run(int *x, int which, bool extended, void (*convert)(int *)) {
  convert(x);
  launch(which == 0 ? narrow : other, x, extended);
  launch(kept, x, extended);
}

// The host sizes a block for each architecture, and only one of those launches can start.
__global__ void __launch_bounds__(64) bounded(int *x) BODY  // proved
__global__ void __launch_bounds__(64) never(int *x) BODY    // unproved
void run_for(int *x, int architecture) {
  if (architecture > 90) bounded<<<1, 128>>>(x); else bounded<<<1, 64>>>(x);
  never<<<1, 128>>>(x);
}

// A long table of cases loses its own result, and not the rest of the shape.
#define CASES4(n) if (kind == n) sum ^= kind * n; if (kind == n + 1) sum += kind; if (kind == n + 2) sum -= kind; if (kind == n + 3) sum *= kind;
#define CASES16(n) CASES4(n) CASES4(n + 4) CASES4(n + 8) CASES4(n + 12)
static int count_rows(int kind) { int sum = 1; CASES16(0) CASES16(16) CASES16(32) CASES16(48) CASES16(64) CASES16(80) return sum; }
static dim3 choose_block(int kind) { return dim3(64, count_rows(kind)); }
__global__ void by_table(int *x) { x[(threadIdx.z * 1024 + threadIdx.y) * 64 + threadIdx.x] += 1; } // proved
void run_kind(int *x, int kind) { by_table<<<1, choose_block(kind)>>>(x); }
