// What nvcc gives every file and Clang's CUDA mode does not. Only the meaning of device code matters
// here, so the host's functions need no bodies.
#pragma clang system_header

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define __CUDACC_VER_MAJOR__ (CUDA_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDA_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0

#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false

#ifdef KC_AS_NVCC
// These must have chosen Clang's ways first.
#if __has_include(<cuda/std/__cccl/compiler.h>)
#include <cuda/std/__cccl/compiler.h>
#include <nv/target>
#endif
#define __NVCC__ 1
#endif

#undef __managed__
#define __managed__ __device__
#undef __grid_constant__
#define __grid_constant__
#ifndef __maxnreg__
#define __maxnreg__(count)
#endif

// Clang would drop a condition that mentions `blockDim`, which it takes to have side effects.
[[gnu::nodebug]] constexpr inline __host__ __device__ bool __kc_assume(bool holds) {
  return __builtin_assume(holds), true;
}
#define __builtin_assume(...) static_cast<void>(__kc_assume(static_cast<bool>(__VA_ARGS__)))

#define KC_EXTREMES(Result, Left, Right)                                                           \
  static inline __host__ Result min(Left a, Right b) { return (Result)a < (Result)b ? a : b; }     \
  static inline __host__ Result max(Left a, Right b) { return (Result)a > (Result)b ? a : b; }
#define KC_MIXED_EXTREMES(Result, Other)                                                           \
  KC_EXTREMES(Result, Result, Result)                                                              \
  KC_EXTREMES(Other, Other, Other)                                                                 \
  KC_EXTREMES(Result, Result, Other)                                                               \
  KC_EXTREMES(Result, Other, Result)
KC_MIXED_EXTREMES(unsigned, int)
KC_MIXED_EXTREMES(unsigned long, long)
KC_MIXED_EXTREMES(unsigned long long, long long)
KC_MIXED_EXTREMES(double, float)
#define KC_NAMED_EXTREMES(prefix, Type)                                                            \
  static inline __host__ Type prefix##min(Type a, Type b) { return min(a, b); }                    \
  static inline __host__ Type prefix##max(Type a, Type b) { return max(a, b); }
KC_NAMED_EXTREMES(u, unsigned)
KC_NAMED_EXTREMES(ll, long long)
KC_NAMED_EXTREMES(ull, unsigned long long)
#undef KC_NAMED_EXTREMES
#undef KC_MIXED_EXTREMES
#undef KC_EXTREMES

__host__ float rsqrtf(float), rcbrtf(float), sinpif(float), cospif(float), erfinvf(float),
    erfcinvf(float), normcdff(float), normcdfinvf(float);
__host__ double rsqrt(double), rcbrt(double), sinpi(double), cospi(double), erfinv(double),
    erfcinv(double), normcdf(double), normcdfinv(double);

// Cache hints change nothing that a proof sees. Where Clang has an overload, that is preferred.
#define KC_HINTED_LOAD(name)                                                                       \
  template <typename T> static inline __device__ T name(const T *from) { return *from; }
#define KC_HINTED_STORE(name)                                                                      \
  template <typename T, typename U> static inline __device__ void name(T *to, U value) {           \
    *to = value;                                                                                   \
  }
KC_HINTED_LOAD(__ldca)
KC_HINTED_LOAD(__ldlu)
KC_HINTED_STORE(__stwb)
KC_HINTED_STORE(__stcg)
KC_HINTED_STORE(__stcs)
#undef KC_HINTED_STORE
#undef KC_HINTED_LOAD
