// What the ownership tests launch. The kernels have bodies only to show that they do not use
// `kc::may_alias`.
#pragma once

#include <kc/kc.h>

#include <array>
#include <utility>
#include <vector>

using Tensor = kc::Tensor<float>;
using Matrix = kc::Tensor<float, 2>;
using kc::Index;
using kc::Stream;

inline constexpr kc::Grid grid;

[[kc::kernel]] inline void copy(kc::Slice<float> in, kc::DisjointSlice<float> out) {}
[[kc::kernel]] inline void add(kc::Slice<float> a, kc::Slice<float> b, kc::DisjointSlice<float> c) {
}
[[kc::kernel]] inline void bump(kc::DisjointSlice<float> values) {}
[[kc::kernel]] inline void split(kc::ScatterSlice<float> low, kc::AtomicSlice<float> high) {}
[[kc::kernel]] inline void copy2d(kc::Slice<float, 2> in, kc::DisjointSlice<float, 2> out) {}
[[kc::kernel]] inline void flatten(kc::Slice<float, 2> in, kc::DisjointSlice<float> out) {}
template <class T> [[kc::kernel]] void scale(T gain, kc::Slice<T> in, kc::DisjointSlice<T> out) {}
template <int B> [[kc::tile_kernel]] void tiled(kc::TileOut<float, B> out, kc::Slice<float> in) {}

// Defined in another file.
void retire(Tensor tensor);
void refill(Tensor &tensor);
void inspect(const Tensor &tensor);
bool overlaps(const Tensor &first, const Tensor &second);
bool ask();
Index number();
void log(const char *text);
