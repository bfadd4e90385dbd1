// Indices that divide, shift or widen 64-bit parameters, at the ends of their range. A launch must
// fail if the host, running the same code, sees an index outside the tensor.
// RUN: %run %s
#include "check.h"

#include <algorithm>
#include <climits>

using kc::Index;
using u64 = std::uint64_t;
using u128 = unsigned __int128;

constexpr int threads = 8;

template <class Place>
[[kc::kernel, kc::block(threads)]] void gather(Index a, Index b, kc::Slice<int> in,
                                               kc::DisjointSlice<int> out) {
  out[kc::index_1d()] = in[Place()(Index(kc::index_1d()), a, b)];
}

/// `place` must be defined for all these arguments.
template <class Place>
static void compare(Place place, std::initializer_list<Index> firsts,
                    test::Location at = test::Location::current()) {
  constexpr Index capacity = 4096;
  static kc::Stream stream = kc::Device::open().new_stream();
  static auto in = stream.upload(test::random<int>(capacity));
  static const std::vector<int> contents = stream.download(in);
  auto out = stream.zeros<int>(threads);
  for (const Index a : firsts) {
    for (const Index b : {1, 3, 64, 1000}) {
      std::vector<Index> indices;
      for (Index i = 0; i < threads; ++i)
        indices.push_back(place(i, a, b));
      const auto [least, most] = std::ranges::minmax(indices);
      auto run = [&](Index size) {
        stream.launch<gather<Place>>(kc::Grid{1}, a, b, in.slice(0, size), out);
        return stream.download(out);
      };
      const bool fits = least >= 0 && most < capacity;
      // A failure inside a kernel would cost a GPU its context.
      if (!stream.device().is_gpu())
        test::check_throws(kc::Errc::bounds, "", [&] { run(fits ? most : capacity); }, at);
      if (!fits)
        continue;
      std::vector<int> expected;
      for (const Index index : indices)
        expected.push_back(contents[index]);
      test::check_equal(run(most + 1), expected, at);
    }
  }
}

/// The product wraps, so dividing it does not undo the multiplication.
[[kc::kernel, kc::block(1)]] void wraps(int a, int b, kc::DisjointSlice<int> out) {
  kc::require(kc::grid_dim().x == 1);
  out[0] = a * 65536 / 65536;
  out[1] = a * b / b;
  out[2] = std::min(a + INT_MAX, a);
}

int main() {
  const auto rates = {Index{-9}, Index{0}, Index{1}, Index{7}, Index{64}, Index{1} << 59};
  compare([](Index i, Index a, Index) { return i * a / 8; }, rates);
  compare([](Index i, Index a, Index) { return i * a % 1024; }, rates);
  compare([](Index i, Index a, Index) { return (i * a) >> 3; }, rates);
  compare([](Index i, Index a, Index) { return (i * a) & 63; }, rates);
  compare([](Index i, Index a, Index b) { return i * a / b; }, rates);
  compare([](Index i, Index a, Index b) { return (i * a + 5) % b; }, rates);

  const auto words = {Index{0}, Index{1}, Index{-1}, Index{LLONG_MIN}, Index{LLONG_MAX}};
  compare([](Index, Index a, Index b) { return Index((u128(u64(a)) * u64(b)) >> 64); }, words);
  compare([](Index i, Index a, Index) { return Index((u128(u64(a)) * u64(i)) >> 65); }, words);
  compare([](Index i, Index a, Index) { return Index((u128(u64(a)) << 64) >> (120 + i)); }, words);
  compare([](Index i, Index a, Index) { return i + ((u128(u64(a)) << 64) >= u128(1) << 127); },
          words);

  compare([](Index i, Index a, Index) { return i + int(a); },
          {Index{5}, (Index{3} << 32) + 5, Index{LLONG_MIN}, Index{1} << 31});

  kc::Stream stream = kc::Device::open().new_stream();
  auto out = stream.zeros<int>(3);
  stream.launch<wraps>(kc::Grid{1}, 65539, 65536, out);
  test::check_equal(stream.download(out), {3, 3, INT_MIN + 65538});
  return test::finish();
}
