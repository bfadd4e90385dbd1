// A run finds its piece, whether or not the counts fit the grid's axes.
// RUN: %run %s
#include "check.h"

#include <numeric>

using kc::Index;

template <int... Extents>
[[kc::tile_kernel]] void number(kc::TileOut<Index, Extents...> out,
                                kc::TileOut<Index, Extents...> twice) {
  Index place = 0;
  kc::detail::unrolled<sizeof...(Extents)>(
      [&](int axis) { place = place * out.extent(axis) + out.index(axis); });
  out.store(kc::Tile<Index, Extents...>(place));
  twice.store(kc::Tile<Index, Extents...>(2 * place));
}

template <class> constexpr int one = 1;

template <class... Counts> static void check_grid(kc::Stream &stream, Counts... counts) {
  auto out = stream.zeros<Index>(counts...), twice = stream.zeros<Index>(counts...);
  stream.launch<number<one<Counts>...>>(kc::partition<one<Counts>...>(out),
                                        kc::partition<one<Counts>...>(twice));
  std::vector<Index> want(out.size());
  std::iota(want.begin(), want.end(), 0);
  test::check_equal(stream.download(out), want);
  for (Index &each : want)
    each *= 2;
  test::check_equal(stream.download(twice), want);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  for (const auto [rows, columns] : {std::pair(1, 5), {5, 1}, {3, 4}, {65536, 2}, {2, 65536}})
    check_grid(stream, rows, columns);
  for (const int first : {1, 3})
    for (const int second : {1, 2})
      for (const int third : {1, 5}) {
        check_grid(stream, first, second, third);
        check_grid(stream, first, second, third, 2);
      }
  return test::finish();
}
