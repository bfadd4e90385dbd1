// The PTX of mbarriers and asynchronous copies, and a kernel around a function that uses them.
#pragma once
// clang-format off
#include <cstdint>
#define T threadIdx.x
#define KERNEL(name, ...) __global__ void name(const float *in, float *out, int n) { out[T] = __VA_ARGS__(in, n); }

__device__ unsigned at(const void *pointer) { return __cvta_generic_to_shared(pointer); }
__device__ void set_up(uint64_t *bar, int count) { asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(at(bar)), "r"(count)); }
__device__ void give_up(uint64_t *bar) { asm volatile("mbarrier.inval.shared::cta.b64 [%0];" ::"r"(at(bar))); }
__device__ void arrive(uint64_t *bar) { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(at(bar))); }
__device__ void load(void *to, const void *from, uint64_t *bar, int expected = 256, int bytes = 256) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(at(bar)), "r"(expected));
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(at(to)), "l"(from), "r"(bytes), "r"(at(bar)));
}
__device__ void wait(uint64_t *bar, int parity) {
  asm volatile("{ .reg .pred p;\n again:\n mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
               "@p bra done;\n bra again;\n done:\n }" ::"r"(at(bar)), "r"(parity));
}
__device__ void copy(void *to, const void *from) { asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(at(to)), "l"(from)); }
__device__ void track(uint64_t *bar) { asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(at(bar))); }
