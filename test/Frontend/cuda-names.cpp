// CUDA's names get a note with ours, and its math functions give way to the program's own.
// RUN: not %kernelc check -DUNDECLARED %s 2>&1 | FileCheck %s --check-prefix=UNDECLARED
// RUN: not %kernelc check -DDECLARED %s 2>&1 | FileCheck %s --check-prefix=DECLARED
// RUN: %kernelc check %s
#include <kc/device.h>

static_assert(std::is_same_v<decltype(rsqrt(1.0F)), float>);
static_assert(std::is_same_v<decltype(rsqrt(1)), double>);

template <class T> char rsqrt(T);
char normcdff(double);
static_assert(std::is_same_v<decltype(rsqrt(1.0)), char>);
static_assert(std::is_same_v<decltype(normcdff(1.0F)), char>);

#ifdef DECLARED
extern const kc::Dim3<int> threadIdx;
#endif

#if defined(DECLARED) || defined(UNDECLARED)
// UNDECLARED: note: CUDA's 'threadIdx' is written 'kc::thread_idx()'
// DECLARED: error: a kernel cannot use 'threadIdx', which is CUDA's; write kc::thread_idx()
[[kc::kernel]] void fill(kc::AtomicSlice<int> out) { out[threadIdx.x].store(1); }
#endif
