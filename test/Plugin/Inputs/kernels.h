// Kernels that other files launch.
#pragma once

#include <kc/device.h>

[[kc::kernel, kc::block(64)]] void scale(kc::Slice<int> in, int factor, kc::DisjointSlice<int> out);
[[kc::kernel, kc::block(64)]] void reverse(kc::Slice<int> in, kc::DisjointSlice<int> out);

/// Each file that uses this has its own copy, and the linker keeps one.
template <class T> [[kc::kernel, kc::block(64)]] void add(T amount, kc::DisjointSlice<T> data) {
  if (T *element = data.get_mut(kc::index_1d()))
    *element += amount;
}
