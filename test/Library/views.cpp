// Views, iterators, walking pointers, in-place calls and types that are copied as bytes.
// RUN: %run %s
#include "check.h"

#include <algorithm>
#include <cstring>
#include <numeric>

using kc::Index;

static float total(const float *first, int count) {
  float sum = 0;
  for (const float *at = first; at != first + count; ++at)
    sum += *at;
  return sum;
}
static float largest(kc::Slice<float> values) {
  return *std::max_element(values.begin(), values.end());
}

[[kc::kernel, kc::block(32)]] void rows(kc::Slice<float, 2> x, kc::DisjointSlice<float, 2> out,
                                        int count) {
  const Index i = kc::index_1d();
  if (i >= out.extent(0))
    return;
  const kc::DisjointSlice<float> own = out.row(i);
  const kc::Slice<float> row = x.row(i);
  own[0] = total(&row[0], count);
  own[1] = std::accumulate(row.begin() + 1, row.end(), 0.0F);
  own.sub(2, 4)[1] = largest(row.sub(0, 2));
  own[2] = largest(own.sub(0, 2));
}

static void check_rows(kc::Stream &stream) {
  auto x = stream.upload(std::vector<float>{1, 2, 3, 6, 5, 4}, 2, 3);
  auto out = stream.zeros<float>(2, 4);
  stream.launch<rows>(kc::Grid{1}, x, out, 3);
  test::check_equal(stream.download(out), std::vector<float>{6, 5, 6, 2, 15, 9, 15, 6});
  auto columns = stream.zeros<float>(3, 4);
  stream.launch<rows>(kc::Grid{1}, x.permute(1, 0), columns, 2);
  test::check_equal(stream.download(columns),
                    std::vector<float>{7, 6, 7, 6, 7, 5, 7, 5, 7, 4, 7, 4});
  if (!stream.device().is_gpu())
    test::check_throws(kc::Errc::bounds, "'x'", [&] {
      stream.launch<rows>(kc::Grid{1}, x, out, 4);
      stream.sync();
    });
}

[[kc::kernel, kc::block(32)]] void sort_runs(kc::DisjointSlice<int> x) {
  kc::require(x.size() == 128 && kc::grid_dim().x == 1);
  kc::Shared<int, 32, 4> staged;
  const int t = kc::thread_idx().x;
  const kc::Slice<int> from = x.sub(4 * t, 4 * t + 4);
  std::copy(from.begin(), from.end(), staged.row(t).begin());
  kc::sync_threads();
  const auto other = staged.row(31 - t);
  std::reverse_copy(other.begin(), other.end(), x.begin() + 4 * t);
}

[[kc::kernel]] void last_of_six(kc::Slice<int, 6> x, kc::DisjointSlice<int> out) {
  if (int *own = out.get_mut(kc::index_1d()))
    *own = x(1, 0, 2, 0, 1, 1) + x.row(1).row(0).row(2).row(0)(1, 0);
}

static void check_shared_and_ranks(kc::Stream &stream) {
  std::vector<int> values(128);
  std::iota(values.begin(), values.end(), 0);
  auto x = stream.upload(values);
  auto out = stream.zeros<int>(1);
  stream.launch<last_of_six>(kc::cover(1), x.slice(0, 24).view(2, 1, 3, 1, 2, 2), out);
  test::check_equal(stream.download(out)[0], 23 + 22);
  stream.launch<sort_runs>(kc::Grid{1}, x);
  std::ranges::reverse(values);
  test::check_equal(stream.download(x), values);
}

[[kc::kernel, kc::block(64)]] void square_twice(kc::Slice<int> x, kc::DisjointSlice<int> y) {
  kc::may_alias(x, y);
  const Index i = kc::index_1d();
  y[i] = x[i] * x[i];
  y[i] = x[i] * x[i];
}

[[kc::tile_kernel]] void less_first(kc::TileOut<int, 4, 256> y, kc::Slice<int, 2> x) {
  kc::may_alias(x, y);
  y.store(kc::load_like(x, y) - kc::load<4, 1>(x, y.index(0), 256 * y.index(1)));
}

[[kc::tile_kernel]] void unread(kc::TileOut<int, 64> y, kc::Slice<int> x) {
  kc::may_alias(x, y);
  y.store(kc::Tile<int, 64>(5));
}

[[kc::kernel, kc::block(1)]] void move_row(kc::Slice<int, 2> x, kc::DisjointSlice<int, 2> y,
                                           int from, int to, int count) {
  kc::may_alias(x, y);
  std::memmove(&y(kc::index_1d(), to), &x(kc::index_1d(), from), count * sizeof(int));
}

static void check_in_place(kc::Stream &stream) {
  auto rows = kc::arange<int>(8).sync_on(stream).view(2, 4);
  stream.launch<move_row>(kc::Grid{2}, rows, rows, 0, 1, 3);
  test::check_equal(stream.download(rows), std::vector{0, 0, 1, 2, 4, 4, 5, 6});
  stream.launch<move_row>(kc::Grid{2}, rows, rows, 1, 0, 3);
  test::check_equal(stream.download(rows), std::vector{0, 1, 2, 2, 4, 5, 6, 6});

  auto x = stream.full(3, 64), y = stream.zeros<int>(64);
  stream.launch<square_twice>(kc::Grid{1}, x, y);
  test::check_equal(stream.download(y)[63], 9);
  stream.launch<square_twice>(kc::Grid{1}, x, x);
  test::check_equal(stream.download(x)[63], 81);
  stream.launch<unread>(x.partition<64>(), x);
  test::check_equal(stream.download(x)[63], 5);

  std::vector<int> values = test::random<int>(Index{7} * 256);
  auto matrix = stream.upload(values, 7, 256);
  stream.launch<less_first>(matrix.partition<4, 256>(), matrix);
  for (Index i = std::ssize(values) - 1; i >= 0; --i)
    values[i] -= values[i / 256 * 256];
  test::check_equal(stream.download(matrix), values);
  test::check_throws(kc::Errc::alias, "not the very same view", [&] {
    stream.launch<less_first>(matrix.slice(0, 6).partition<4, 256>(),
                              matrix.slice(test::opaque(1), 7));
  });
}

[[kc::kernel, kc::block(1)]] void mix_iterators(kc::Slice<int> all,
                                                kc::DisjointSlice<kc::Index> out) {
  kc::require(kc::grid_dim().x == 1);
  const kc::Slice<int> tail = all.sub(1, all.size());
  out[0] = tail.begin() - all.begin();
  out[1] = std::accumulate(tail.begin(), all.end() - 1, 0);
  out[2] = tail.end() == all.end() ? 1 : 0;
  out[3] = std::ranges::max(all.sub(0, 2));
}

static void check_mixed_iterators(kc::Stream &stream) {
  auto out = stream.zeros<Index>(4);
  stream.launch<mix_iterators>(kc::Grid{1}, stream.upload(std::vector{3, 5, 6, 7}), out);
  test::check_equal(stream.download(out), std::vector<Index>{1, 11, 1, 5});
}

struct Point {
  Point(float x = 0, float y = 0) : x(x), y(y) {}
  Point(const Point &other) : x(other.x), y(other.y) {} // NOLINT(modernize-use-equals-default)
  Point &operator=(const Point &) = default;
  float x, y;
};
template <> inline constexpr bool kc::enable_bitwise_copy<Point> = true;

struct Table {
  float gains[2048];
};

[[kc::kernel]] void shift(kc::DisjointSlice<Point> points, Point by, Table table) {
  if (Point *own = points.get_mut(kc::index_1d()))
    *own = {own->x + by.x, own->y + by.y * table.gains[2047 - kc::index_1d()]};
}

static void check_types(kc::Stream &stream) {
  auto points = stream.upload(std::vector<Point>{{1, 2}, {3, 4}});
  Table table{};
  std::iota(table.gains, table.gains + 2048, 0.0F);
  stream.launch<shift>(kc::cover(2), points, Point(10, 2), table);
  const Point last = stream.download(points)[1];
  test::check_equal(last.x, 13.0F);
  test::check_equal(last.y, 4096.0F);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  check_shared_and_ranks(stream);
  check_in_place(stream);
  check_types(stream);
  check_mixed_iterators(stream);
  check_rows(stream);
  return test::finish();
}
