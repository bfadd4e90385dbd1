// What CUDA's built-ins mean in kernelc's terms. The `__device__` functions of a CUDA file call
// these in their place, and so can be proved, and can run on the CPU device. Not for users.
//
// A name is `kc_cuda_` and then the words of an NVVM intrinsic, of a function of libdevice or of a
// piece of inline PTX, in which `r1` is the operand `%1`. The types must be the same too.
#pragma once

#include <kc/device.h>
#include <kc/device/cuda_math.h>

// NOLINTBEGIN(bugprone-macro-parentheses)
#define KC_CUDA(Result, name) extern "C" [[gnu::used]] inline Result kc_cuda_##name

namespace kc::detail::cuda {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
using I64 = std::int64_t;

#define KC_AXIS(axis)                                                                              \
  KC_CUDA(int, read_ptx_sreg_tid_##axis)() { return thread_idx().axis; }                           \
  KC_CUDA(int, read_ptx_sreg_ntid_##axis)() { return block_dim().axis; }                           \
  KC_CUDA(int, read_ptx_sreg_ctaid_##axis)() { return static_cast<int>(block_idx().axis); }        \
  KC_CUDA(int, read_ptx_sreg_nctaid_##axis)() { return static_cast<int>(grid_dim().axis); }
KC_AXIS(x)
KC_AXIS(y)
KC_AXIS(z)
KC_CUDA(int, read_ptx_sreg_laneid)() { return warp::lane(); }

// These have no definition, so a call that is left after inlining is an error with that text.
[[gnu::weak]] void partial_mask() asm("kc.unknown.a mask that may leave lanes out");
[[gnu::weak]] void named_barrier() asm("kc.unknown.a barrier other than number 0");

KC_INLINE void expect_all_lanes(U32 mask) {
  if (mask != ~0U)
    partial_mask();
}
KC_INLINE void expect_first_barrier(int number) {
  if (number != 0)
    named_barrier();
}

KC_CUDA(void, barrier_cta_sync_aligned_all)(int number) {
  expect_first_barrier(number);
  sync_threads();
}
#define KC_BARRIER(Result, name, function)                                                         \
  KC_CUDA(Result, barrier_cta_red_##name##_aligned_all)(int number, bool predicate) {              \
    expect_first_barrier(number);                                                                  \
    return function(predicate);                                                                    \
  }
KC_BARRIER(int, popc, sync_threads_count)
KC_BARRIER(bool, and, sync_threads_and)
KC_BARRIER(bool, or, sync_threads_or)
KC_CUDA(void, membar_cta)() { fence(Order::seq_cst, Scope::block); }
KC_CUDA(void, membar_gl)() { fence(Order::seq_cst, Scope::device); }
KC_CUDA(void, membar_sys)() { fence(Order::seq_cst, Scope::system); }

KC_CUDA(void, bar_warp_sync)(U32 mask) {
  expect_all_lanes(mask);
  warp::sync();
}
#define KC_WARP(Result, name, Operand, function)                                                   \
  KC_CUDA(Result, name)(U32 mask, Operand operand) {                                               \
    expect_all_lanes(mask);                                                                        \
    return function(operand);                                                                      \
  }
KC_WARP(U32, vote_ballot_sync, bool, warp::ballot)
KC_WARP(bool, vote_any_sync, bool, warp::any)
KC_WARP(bool, vote_all_sync, bool, warp::all)
KC_WARP(U32, match_any_sync_i32, U32, warp::match)
KC_WARP(U32, match_any_sync_i64, U64, warp::match)
#define KC_REDUX(name, T, function)                                                                \
  KC_CUDA(T, redux_sync_##name)(T value, U32 mask) {                                               \
    expect_all_lanes(mask);                                                                        \
    return function(value);                                                                        \
  }
KC_REDUX(add, U32, warp::sum)
KC_REDUX(min, int, warp::min)
KC_REDUX(max, int, warp::max)
KC_REDUX(umin, U32, warp::min)
KC_REDUX(umax, U32, warp::max)

/// PTX's `shfl.sync`, whose `control` has a mask of segments above a limit.
template <Shuffle Mode, class T> KC_INLINE T shuffle(U32 mask, T value, int operand, int control) {
  expect_all_lanes(mask);
  operand &= warp::size - 1;
  if (control == (Mode == Shuffle::up ? 0 : warp::size - 1))
    return detail::shuffle<Mode, warp::size>(value, operand);
  const int lane = warp::lane(), segments = control >> 8 & (warp::size - 1);
  const int first = lane & segments, limit = first | (control & ~segments & (warp::size - 1));
  const int sources[] = {first | (operand & ~segments), lane - operand, lane + operand,
                         lane ^ operand};
  const int source = sources[static_cast<int>(Mode)];
  return warp::shuffle(value,
                       (Mode == Shuffle::up ? source >= limit : source <= limit) ? source : lane);
}
#define KC_SHUFFLE(name, mode)                                                                     \
  KC_CUDA(int, shfl_sync_##name##_i32)(U32 mask, int value, int operand, int control) {            \
    return shuffle<Shuffle::mode>(mask, value, operand, control);                                  \
  }                                                                                                \
  KC_CUDA(float, shfl_sync_##name##_f32)(U32 mask, float value, int operand, int control) {        \
    return shuffle<Shuffle::mode>(mask, value, operand, control);                                  \
  }
KC_SHUFFLE(idx, index)
KC_SHUFFLE(up, up)
KC_SHUFFLE(down, down)
KC_SHUFFLE(bfly, butterfly)

KC_CUDA(U32, atomic_add_gen_i_cta_i32_p0)(U32 *place, U32 value) {
  return atomic(*place).fetch_add(value, Order::relaxed, Scope::block);
}
KC_CUDA(float, atomic_add_gen_f_cta_f32_p0)(float *place, float value) {
  return atomic(*place).fetch_add(value, Order::relaxed, Scope::block);
}

#define KC_UNARY(Result, name, T, expression)                                                      \
  KC_CUDA(Result, name)(T x) { return expression; }
#define KC_BINARY(T, name, expression)                                                             \
  KC_CUDA(T, name)(T x, T y) { return expression; }
#define KC_EXTREMES(prefix, T)                                                                     \
  KC_BINARY(T, prefix##min, kc::min(x, y)) KC_BINARY(T, prefix##max, kc::max(x, y))
// clang-format off
KC_EXTREMES(, int)
KC_EXTREMES(u, U32)
KC_EXTREMES(ll, I64)
KC_EXTREMES(ull, U64)
KC_UNARY(int, abs, int, __builtin_elementwise_abs(x))
KC_UNARY(I64, llabs, I64, __builtin_elementwise_abs(x))
KC_UNARY(int, popc, U32, __popc(x))
KC_UNARY(int, popcll, U64, __popcll(x))
KC_UNARY(int, clz, U32, __clz(x))
KC_UNARY(int, clzll, U64, __clzll(x))
KC_UNARY(int, ffs, int, __ffs(x))
KC_UNARY(int, ffsll, I64, __ffsll(x))
KC_UNARY(U32, brev, U32, __brev(x))
KC_UNARY(U64, brevll, U64, __brevll(x))
KC_BINARY(int, mulhi, __mulhi(x, y))
KC_BINARY(U32, umulhi, __umulhi(x, y))
KC_BINARY(U64, umul64hi, static_cast<U64>(static_cast<__uint128_t>(x) * y >> 64))

KC_UNARY(int, float_as_int, float, __float_as_int(x))
KC_UNARY(U32, float_as_uint, float, __float_as_uint(x))
KC_UNARY(float, int_as_float, int, __int_as_float(x))
KC_UNARY(float, uint_as_float, U32, __uint_as_float(x))
KC_UNARY(I64, double_as_longlong, double, __builtin_bit_cast(I64, x))
KC_UNARY(double, longlong_as_double, I64, __builtin_bit_cast(double, x))
KC_UNARY(float, int2float_rn, int, static_cast<float>(x))
KC_UNARY(float, uint2float_rn, U32, static_cast<float>(x))
KC_UNARY(int, isnanf, float, __builtin_isnan(x))
KC_UNARY(int, isnand, double, __builtin_isnan(x))
KC_UNARY(int, isinff, float, __builtin_isinf(x))
KC_UNARY(int, isinfd, double, __builtin_isinf(x))
KC_UNARY(int, finitef, float, __builtin_isfinite(x))
KC_UNARY(int, isfinited, double, __builtin_isfinite(x))
KC_UNARY(int, signbitf, float, __builtin_signbit(x))
KC_UNARY(int, signbitd, double, __builtin_signbit(x))

KC_UNARY(float, fast_expf, float, __expf(x))
KC_UNARY(float, fast_exp10f, float, __exp10f(x))
KC_UNARY(float, fast_logf, float, __logf(x))
KC_UNARY(float, fast_log2f, float, __log2f(x))
KC_UNARY(float, fast_log10f, float, __log10f(x))
KC_UNARY(float, fast_sinf, float, __sinf(x))
KC_UNARY(float, fast_cosf, float, __cosf(x))
KC_UNARY(float, fast_tanf, float, __tanf(x))
KC_BINARY(float, fast_powf, __powf(x, y))
KC_BINARY(float, fast_fdividef, __fdividef(x, y))
KC_UNARY(float, rsqrtf, float, rsqrtf(x))
KC_UNARY(double, rsqrt, double, rsqrt(x))
KC_UNARY(float, rcbrtf, float, rcbrtf(x))
KC_UNARY(float, normcdff, float, normcdff(x))
KC_UNARY(float, saturatef, float, __saturatef(x))
KC_UNARY(float, frcp_rn, float, __frcp_rn(x))
KC_UNARY(float, fsqrt_rn, float, __fsqrt_rn(x))
KC_BINARY(float, fdiv_rn, x / y)
KC_UNARY(float, rcp_approx_ftz_f32_r0_r1, float, fast::reciprocal(x))
KC_UNARY(float, ex2_approx_ftz_f32_r0_r1, float, fast::exp2(x))
KC_UNARY(float, tanh_approx_f32_r0_r1, float, fast::tanh(x))
// clang-format on

KC_CUDA(float, fmaf_rn)(float x, float y, float z) { return __fmaf_rn(x, y, z); }
KC_CUDA(void, fast_sincosf)(float x, float *sine, float *cosine) { __sincosf(x, sine, cosine); }
#define KC_PAIRED_MATH(Real, f)                                                                    \
  KC_CUDA(void, sincos##f)(Real x, Real * sine, Real * cosine) {                                   \
    *sine = __builtin_sin##f(x);                                                                   \
    *cosine = __builtin_cos##f(x);                                                                 \
  }                                                                                                \
  KC_CUDA(Real, frexp##f)(Real x, int *exponent) { return __builtin_frexp##f(x, exponent); }       \
  KC_CUDA(Real, modf##f)(Real x, Real * whole) { return __builtin_modf##f(x, whole); }
KC_PAIRED_MATH(float, f)
KC_PAIRED_MATH(double, )

template <class Half> KC_INLINE float widen(U32 bits) {
  return static_cast<float>(__builtin_bit_cast(Half, static_cast<U16>(bits)));
}
template <class Half, class Real> KC_INLINE U16 narrow(Real value) {
  return __builtin_bit_cast(U16, Half(value));
}
KC_INLINE U32 pack(U32 low, U32 high) { return low | high << 16; }

// A float has over twice the digits of either 16-bit type, so rounding through it is exact for
// these.
#define KC_HALF_OPERATOR(T, name, sign)                                                            \
  KC_BINARY(U16, name##_##T##_r0_r1_r2, narrow<T>(widen<T>(x) sign widen<T>(y)))                   \
  KC_BINARY(U32, name##_##T##x2_r0_r1_r2,                                                          \
            pack(narrow<T>(widen<T>(x) sign widen<T>(y)),                                          \
                 narrow<T>(widen<T>(x >> 16) sign widen<T>(y >> 16))))
#define KC_HALF_TEST(T, name, sign)                                                                \
  KC_BINARY(U16, reg_pred_rrtemp3_setp_##name##_##T##_rrtemp3_r1_r2_selp_u16_r0_1_0_rrtemp3,       \
            widen<T>(x) sign widen<T>(y))
// clang-format off
#define KC_HALF(T)                                                                                 \
  KC_UNARY(float, cvt_f32_##T##_r0_r1, U16, widen<T>(x))                                           \
  KC_UNARY(U16, cvt_rn_##T##_f32_r0_r1, float, narrow<T>(x))                                       \
  KC_UNARY(U16, cvt_rn_##T##_f64_r0_r1, double, narrow<T>(x))                                      \
  KC_UNARY(U16, neg_##T##_r0_r1, U16, x ^ 0x8000)                                                  \
  KC_UNARY(U16, abs_##T##_r0_r1, U16, x & 0x7fff)                                                  \
  KC_BINARY(U16, min_##T##_r0_r1_r2, narrow<T>(__builtin_fminf(widen<T>(x), widen<T>(y))))         \
  KC_BINARY(U16, max_##T##_r0_r1_r2, narrow<T>(__builtin_fmaxf(widen<T>(x), widen<T>(y))))         \
  KC_HALF_OPERATOR(T, add, +) KC_HALF_OPERATOR(T, sub, -) KC_HALF_OPERATOR(T, mul, *)              \
  KC_HALF_TEST(T, lt, <) KC_HALF_TEST(T, le, <=) KC_HALF_TEST(T, eq, ==)                           \
  KC_HALF_TEST(T, gt, >) KC_HALF_TEST(T, ge, >=) KC_HALF_TEST(T, neu, !=)                          \
  KC_CUDA(U32, cvt_rn_##T##x2_f32_r0_r2_r1)(float low, float high) {                               \
    return pack(narrow<T>(low), narrow<T>(high));                                                  \
  }
KC_HALF(f16)
KC_HALF(bf16)
KC_UNARY(float, reg_f16_low_high_mov_b32_low_high_r1_cvt_f32_f16_r0_low, U32, widen<f16>(x))
KC_UNARY(float, reg_f16_low_high_mov_b32_low_high_r1_cvt_f32_f16_r0_high, U32, widen<f16>(x >> 16))
KC_UNARY(U16, reg_f16_low_high_mov_b32_low_high_r1_mov_b16_r0_low, U32, static_cast<U16>(x))
KC_UNARY(U16, reg_f16_low_high_mov_b32_low_high_r1_mov_b16_r0_high, U32, static_cast<U16>(x >> 16))
KC_UNARY(U32, reg_f16_low_cvt_rn_f16_f32_low_r1_mov_b32_r0_low_low, float, pack(narrow<f16>(x), narrow<f16>(x)))
KC_UNARY(U32, mov_b32_r0_r1_r1, U16, pack(x, x))
// clang-format on
KC_CUDA(U32, mov_b32_r0_r1_r2)(U16 low, U16 high) { return pack(low, high); }

} // namespace kc::detail::cuda
// NOLINTEND(bugprone-macro-parentheses)
