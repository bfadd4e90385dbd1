// The kernel behind StridedCopy. It is PTX, not kernelc source, so that the library builds with any
// compiler, and so that a program that downloads a tensor has no extra kernel to compile.
#pragma once

#include "../Backend.h"

#include <cstddef>

namespace kc::detail {

static_assert(offsetof(StridedCopy, from) == 8 && offsetof(StridedCopy, count) == 16 &&
              offsetof(StridedCopy, unit) == 24 && offsetof(StridedCopy, rank) == 28 &&
              offsetof(StridedCopy, axes) == 32 && sizeof(StridedCopy) == 200);

inline constexpr const char *copy_kernel_name = "kc_strided_copy";
inline constexpr const char *copy_kernel_ptx = R"(
.version 6.3
.target sm_75
.address_size 64

.visible .entry kc_strided_copy(.param .align 8 .b8 copy[200]) {
  .reg .pred %done, %other;
  .reg .u32 %block, %threads, %thread, %blocks, %unit, %axes_left, %word;
  .reg .u64 %i, %step, %count, %rest, %next, %index, %axis, %extent, %stride, %to, %from;
  .reg .u64 %low, %high;

  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %blocks, %nctaid.x;
  cvt.u64.u32 %i, %thread;
  mad.wide.u32 %i, %block, %threads, %i;
  mul.wide.u32 %step, %blocks, %threads;
  ld.param.u64 %count, [copy + 16];
  ld.param.u32 %unit, [copy + 24];

next_unit:
  setp.ge.u64 %done, %i, %count;
  @%done ret;
  ld.param.u64 %to, [copy];
  ld.param.u64 %from, [copy + 8];
  ld.param.u32 %axes_left, [copy + 28];
  mov.u64 %axis, copy;
  mov.u64 %rest, %i;

next_axis: // The outermost axis takes what is left, without a division.
  sub.u32 %axes_left, %axes_left, 1;
  setp.eq.u32 %done, %axes_left, 0;
  mov.u64 %index, %rest;
  @%done bra add_offsets;
  ld.param.u64 %extent, [%axis + 32];
  div.u64 %next, %rest, %extent;
  mul.lo.u64 %index, %next, %extent;
  sub.u64 %index, %rest, %index;
  mov.u64 %rest, %next;
add_offsets:
  ld.param.u64 %stride, [%axis + 40];
  mad.lo.u64 %to, %index, %stride, %to;
  ld.param.u64 %stride, [%axis + 48];
  mad.lo.u64 %from, %index, %stride, %from;
  add.u64 %axis, %axis, 24;
  @!%done bra next_axis;

  setp.ne.u32 %other, %unit, 1;
  @!%other ld.global.u8 %word, [%from];
  @!%other st.global.u8 [%to], %word;
  setp.ne.u32 %other, %unit, 2;
  @!%other ld.global.u16 %word, [%from];
  @!%other st.global.u16 [%to], %word;
  setp.ne.u32 %other, %unit, 4;
  @!%other ld.global.u32 %word, [%from];
  @!%other st.global.u32 [%to], %word;
  setp.ne.u32 %other, %unit, 8;
  @!%other ld.global.u64 %low, [%from];
  @!%other st.global.u64 [%to], %low;
  setp.ne.u32 %other, %unit, 16;
  @!%other ld.global.v2.u64 {%low, %high}, [%from];
  @!%other st.global.v2.u64 [%to], {%low, %high};

  add.u64 %i, %i, %step;
  bra next_unit;
}
)";

} // namespace kc::detail
