// Parameters of every class of the host's calling convention, and every place a kernel can stand.
// RUN: %run %s

#include "agree.h"

#include <array>
#include <bit>
#include <complex>
#include <optional>
#include <utility>

using test::check_equal, test::mix, test::stream;
using Hashes = kc::DisjointSlice<std::uint64_t>;

enum class Colour : signed char { red = -3, green };
struct Empty {};
struct Chars {
  char a, b, c;
};
struct Mixed {
  float x;
  int n;
  double y;
};
struct Floats {
  float x, y, z;
};
struct Large {
  short values[300];
};
struct alignas(64) Aligned {
  int n;
};
struct [[gnu::packed]] Packed {
  char tag;
  double value;
  short count;
};
struct Bits {
  unsigned low : 3;
  int middle : 14;
  bool flag : 1;
  long high : 40;
};
union Union {
  float real;
  unsigned char bytes[4];
};
struct Hollow : Empty {
  Empty first[8];
  float value;
};
using Float2 = float __attribute__((vector_size(8)));
using Double4 = double __attribute__((vector_size(32)));

// `k` is a run-time subscript.
template <class T> std::uint64_t digest(T value, int) { return static_cast<long>(value); }
std::uint64_t digest(Empty, int) { return 0; }
std::uint64_t digest(std::nullptr_t, int) { return 0; }
std::uint64_t digest(__int128 v, int) { return mix(v >> 64, v); }
std::uint64_t digest(Chars v, int) { return mix(v.a, v.b, v.c); }
std::uint64_t digest(Mixed v, int) { return mix(v.x, v.n, v.y); }
std::uint64_t digest(Floats v, int) { return mix(v.x, v.y, v.z); }
std::uint64_t digest(Large v, int k) {
  return mix(v.values[k], ++v.values[299 - k], v.values[299]);
}
std::uint64_t digest(Aligned v, int) { return v.n; }
std::uint64_t digest(Packed v, int) { return mix(v.tag, v.value, v.count); }
std::uint64_t digest(Bits v, int) { return mix(v.low, v.middle, v.flag, v.high); }
std::uint64_t digest(Union v, int k) { return v.bytes[k % 4]; }
std::uint64_t digest(Hollow v, int) { return mix(v.value); }
std::uint64_t digest(Float2 v, int k) { return mix(v[k % 2]); }
std::uint64_t digest(const Double4 &v, int k) { return mix(v[k % 4]); }
std::uint64_t digest(std::complex<float> v, int) { return mix(v.real(), v.imag()); }
std::uint64_t digest(std::optional<short> v, int) { return v.value_or(9); }
std::uint64_t digest(std::array<char, 7> v, int k) { return v[k % 7]; }
std::uint64_t digest(int Mixed::*member, int k) { return Mixed{0, k, 0}.*member; }

template <class... T> [[kc::kernel]] void hash(Hashes out, T... values) {
  auto i = kc::index_1d();
  if (std::uint64_t *slot = out.get_mut(i))
    *slot = mix(digest(values, i)...);
}

template <class... T> void pass(T... values) {
  auto out = stream().zeros<std::uint64_t>(32);
  stream().launch<hash<T...>>(kc::Config{.grid = {1}, .block = {32}}, out, values...);
  std::vector<std::uint64_t> want;
  for (int k = 0; k < 32; ++k)
    want.push_back(mix(digest(values, k)...));
  check_equal(stream().download(out), want);
}

void values() {
  Large large;
  for (int k = 0; k < 300; ++k)
    large.values[k] = static_cast<short>(k * k);
  pass(true, 'x', Empty{}, short{-2}, Colour::red, 2.5f, false, -7L, 1e9, nullptr, &Mixed::n,
       kc::f16(3), kc::bf16(-4), _Float16(5));
  pass(Chars{1, 2, 3}, Mixed{4, -5, 6}, Floats{7, 8, 9}, Union{1.1f}, Bits{5, -77, true, -1L << 38},
       Hollow{{}, {}, 3}, std::complex<float>(1, 2), std::optional<short>(4), Float2{5, 6});
  pass('a', large, Aligned{8}, Packed{1, 2, 3}, std::array<char, 7>{1, 2, 3, 4, 5, 6, 7},
       __int128{-5} << 70);
  // With the registers used up, the same types travel in memory.
  pass(1, 2, 3, 4, 5, __int128{3} << 64, 6, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, Floats{7, 8, 9},
       Mixed{4, -5, 6}, Chars{1, 2, 3}, true, Empty{});
}

struct Inputs {
  int bias;
  std::array<kc::Slice<int>, 3> rows;
};
struct Point {
  char tag;
  int xs[3];
};

[[kc::kernel, kc::block(32)]] void choose(Inputs in, kc::Slice<int> a, kc::Slice<int> b,
                                          kc::Slice<Point> points, Hashes out) {
  auto i = kc::index_1d();
  for (int k = 0; k < i % 3; ++k)
    std::swap(a, b);
  const kc::Slice<int> &chosen = i & 4 ? a : in.rows[i % 3];
  // Kept in memory, the end of an element's array must still belong to that element.
  const int *bounds[] = {points[i].xs, points[i].xs + 3, &b[i] + 1};
  if (std::uint64_t *slot = out.get_mut(i))
    *slot = mix(in.bias, chosen[i], chosen.size(), b[i], bounds[1 + i % 2][-1],
                bounds[1] - bounds[0], &b[i] - &b[0]);
}

void slices() {
  std::vector<std::vector<int>> host;
  std::vector<kc::Tensor<int>> rows;
  for (int k = 0; k < 5; ++k)
    rows.push_back(stream().upload(host.emplace_back(test::random<int>(32 + k))));
  std::vector<Point> points;
  for (int k = 0; k < 32; ++k)
    points.push_back({'p', {k, 2 * k, 3 * k}});
  auto on_device = stream().upload(points);
  auto out = stream().zeros<std::uint64_t>(32);
  stream().launch<choose>(kc::Grid{1}, Inputs{7, {rows[0], rows[1], rows[2]}}, rows[3], rows[4],
                          on_device, out);
  std::vector<std::uint64_t> want;
  for (int i = 0; i < 32; ++i) {
    const auto &a = host[i % 3 == 1 ? 4 : 3], &b = host[i % 3 == 1 ? 3 : 4];
    const auto &chosen = i & 4 ? a : host[i % 3];
    want.push_back(mix(7, chosen[i], chosen.size(), b[i], i % 2 ? b[i] : 3 * i, 3, i));
  }
  check_equal(stream().download(out), want);
}

void put(kc::DisjointSlice<int> out, int value) {
  if (int *slot = out.get_mut(kc::index_1d()))
    *slot = value;
}

namespace outer::inner {
[[kc::kernel, kc::block(1)]] void kernel(kc::DisjointSlice<int> out) { put(out, 1); }
} // namespace outer::inner
extern "C" {
[[kc::kernel, kc::block(1)]] void exp_kernel(kc::DisjointSlice<int> out) { put(out, 2); }
// Names that PTX reserves.
[[kc::kernel, kc::block(1)]] void WARP_SZ(kc::DisjointSlice<int> out) { put(out, 3); }
[[kc::kernel, kc::block(1)]] void kc_fault_record(kc::DisjointSlice<int> out) { put(out, 4); }
}
template <int N> struct Holder {
  [[kc::kernel, kc::block(N)]] static void kernel(kc::DisjointSlice<int> out) { put(out, N); }
};
[[kc::kernel, kc::block(1)]] static void größe(kc::DisjointSlice<int> out) { put(out, 6); }
[[kc::kernel, kc::block(1)]] void overloaded(kc::DisjointSlice<int> out, int n) { put(out, n); }
[[kc::kernel, kc::block(1)]] void overloaded(kc::DisjointSlice<int> out) { overloaded(out, 7); }
[[kc::kernel, kc::block(1)]] void defined_later(kc::DisjointSlice<int> out);

template <void (*Kernel)(kc::DisjointSlice<int>)> int result_of() {
  auto out = stream().zeros<int>(1);
  stream().launch<Kernel>(kc::Grid{1}, out);
  return stream().download(out)[0];
}

void places() {
  struct Local {
    [[kc::kernel, kc::block(1)]] static void kernel(kc::DisjointSlice<int> out) { put(out, 9); }
  };
  check_equal(
      std::vector{result_of<outer::inner::kernel>(), result_of<exp_kernel>(), result_of<WARP_SZ>(),
                  result_of<kc_fault_record>(), result_of<Holder<5>::kernel>(), result_of<größe>(),
                  result_of<overloaded>(), result_of<defined_later>(), result_of<Local::kernel>()},
      {1, 2, 3, 4, 5, 6, 7, 8, 9});
}

void defined_later(kc::DisjointSlice<int> out) { put(out, 8); }

/// More than the 48 KiB that a block gets without asking.
[[kc::kernel, kc::block(64)]] void reverse(kc::DisjointSlice<int> out) {
  kc::Shared<int, 64, 80> planes[3];
  const int t = kc::thread_idx().x;
  for (int k = 0; k < 3; ++k)
    planes[k](t, 79) = 100 * k + t;
  kc::sync_threads();
  put(out, planes[t % 3](63 - t, 79));
}

int main() {
  values();
  slices();
  places();
  auto out = stream().zeros<int>(64);
  stream().launch<reverse>(kc::Grid{1}, out);
  for (int t = 0; const int got : stream().download(out)) {
    check_equal(got, 100 * (t % 3) + 63 - t);
    ++t;
  }
  return test::finish();
}
