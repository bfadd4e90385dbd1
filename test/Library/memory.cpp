// Atomics, scatters, vectors, dynamic shared memory and the unsafe accessors.
// RUN: %run %s
#include "check.h"

#include <algorithm>

using kc::Order, kc::Scope;

template <class T> [[kc::kernel, kc::block(64)]] void arithmetic(kc::AtomicSlice<T> cells) {
  const auto v = T(int(kc::index_1d() % 4) - 1);
  cells[0].fetch_add(v);
  cells[1].fetch_sub(v, Order::acq_rel);
  cells[2].fetch_min(v, Order::release, Scope::system);
  cells[3].fetch_max(v, Order::seq_cst);
  T seen = cells[4].load(Order::acquire);
  while (!cells[4].compare_exchange(seen, seen + v)) {
  }
  // Each value that goes in comes out again, but for the last.
  cells[6].fetch_add(cells[5].exchange(v));
  cells[7].store(T(3), Order::release);
}

template <class T> void test_arithmetic(kc::Stream &stream) {
  auto cells = stream.zeros<T>(8);
  stream.launch<arithmetic<T>>(kc::Grid{2}, cells);
  auto got = stream.download(cells);
  got[5] = got[6] = got[5] + got[6];
  const T least = std::min(T(-1), T(0)), most = std::max(T(-1), T(2));
  test::check_equal(got, {T(64), T(-64), least, most, T(64), T(64), T(64), T(3)});
}

[[kc::kernel, kc::block(32)]] void bits(kc::AtomicSlice<unsigned> cells) {
  kc::Shared<unsigned, 1> seen;
  if (kc::thread_idx().x == 0)
    seen[0] = 0;
  kc::sync_threads();
  const unsigned bit = 1U << kc::thread_idx().x;
  kc::atomic(seen[0]).fetch_or(bit & 0xff00, Order::relaxed, Scope::block);
  kc::fence(Order::acq_rel, Scope::block);
  kc::sync_threads();
  cells[0].fetch_or(seen[0]);
  cells[1].fetch_and(~bit | 0xf);
  cells[2].fetch_xor(bit);
}

// Each thread waits for the one after it.
[[kc::kernel, kc::block(40)]] void countdown(kc::AtomicSlice<int> turn) {
  const int t = kc::thread_idx().x;
  while (turn[0].load(Order::acquire) != 39 - t) {
  }
  turn[0].store(40 - t, Order::release);
}

struct Record {
  std::int64_t twice;
  char low;
  double same;
};

[[kc::kernel, kc::block(64)]] void collide(kc::ScatterSlice<Record> out,
                                           kc::ScatterSlice<char, 2> marks) {
  const kc::Index i = kc::index_1d();
  out.store({i << 32 | i, char(i % 4), double(i)}, i % 4);
  marks.store('x', i % 2, 1);
}

[[kc::kernel, kc::block(32)]] void axpy(float a, kc::Slice<float> x, kc::DisjointSlice<float> y) {
  const kc::Index i = 4 * kc::index_1d();
  if (i + 4 <= y.size())
    kc::store_vec(y, a * kc::load_vec<4>(x, i) + kc::load_vec<4>(y, i), i);
}

template <class Half>
[[kc::kernel, kc::block(32)]] void halves(kc::Slice<kc::Vec<Half, 2>> x,
                                          kc::DisjointSlice<float> y) {
  const auto pair = x[kc::index_1d()] * Half(2) - x[0];
  y[kc::index_1d()] = kc::dot(kc::f32x2(pair), {1, 10});
}

template <class Half> void test_halves(kc::Stream &stream) {
  std::vector<kc::Vec<Half, 2>> x;
  std::vector<float> want;
  for (int i = 0; i < 32; ++i) {
    x.push_back({Half(i), Half(1 - i)});
    want.push_back(float(2 * i + 10 * (1 - 2 * i)));
  }
  auto y = stream.zeros<float>(32);
  stream.launch<halves<Half>>(kc::Grid{1}, stream.upload(x), y);
  test::check_equal(stream.download(y), want);
}

[[kc::kernel]] void mirror(kc::DisjointSlice<int> x) {
  kc::Shared<char, 3> offset;
  kc::DynamicShared<int> row;
  kc::require(row.size() >= kc::block_dim().x);
  const int t = kc::thread_idx().x;
  if (t == 0)
    offset[2] = 1;
  // From the far end, so that all of the array is seen to be there.
  row[row.size() - 1 - t] = x[kc::index_1d()];
  kc::sync_threads();
  x[kc::index_1d()] = row[row.size() - kc::block_dim().x + t] + offset[2];
}

[[kc::kernel, kc::block(32)]] void permute(kc::Slice<int> to, kc::DisjointSlice<int> out) {
  out.unsafe_at(to[kc::index_1d()]) = kc::thread_idx().x;
}

[[kc::kernel, kc::block(32)]] void with_pointers(kc::Slice<int, 2> in, kc::DisjointSlice<int> out) {
  kc::Shared<int, 4, 8> tile;
  const int t = kc::thread_idx().x;
  const int *column = in.unsafe_data() + t * in.stride(1);
  tile.unsafe_data()[t] = column[in.stride(0)];
  kc::sync_threads();
  out.unsafe_data()[31 - t] = tile(t / 8, t % 8);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  test_arithmetic<int>(stream);
  test_arithmetic<std::uint64_t>(stream);
  test_arithmetic<float>(stream);
  test_arithmetic<double>(stream);
  test_arithmetic<kc::f16>(stream);
  test_arithmetic<kc::bf16>(stream);

  auto cells = stream.upload(std::vector<unsigned>{1, 0xff, 0xf0});
  stream.launch<bits>(kc::Grid{3}, cells);
  test::check_equal(stream.download(cells), {0xff01, 0xf, ~0xf0U});

  auto turn = stream.zeros<int>(1);
  stream.launch<countdown>(kc::Grid{1}, turn);
  test::check_equal(stream.download(turn)[0], 40);

  auto records = stream.zeros<Record>(4);
  auto marks = stream.zeros<char>(2, 2);
  stream.launch<collide>(kc::Grid{512}, records, marks);
  for (int slot = 0; const Record &record : stream.download(records)) {
    test::check(record.twice >> 32 == (record.twice & 0xffffffff) && record.twice % 4 == slot);
    test::check(record.low == slot && int(record.same) % 4 == slot);
    ++slot;
  }
  test::check_equal(stream.download(marks), {0, 'x', 0, 'x'});

  // Aligned, and not.
  const auto x = test::random(41), y = test::random(40);
  for (const int skip : {0, 1}) {
    auto sum = stream.upload(y);
    stream.launch<axpy>(kc::Grid{1}, 3.0F, stream.upload(x).slice(skip, skip + 40), sum);
    std::vector<float> want;
    for (int i = 0; i < 40; ++i)
      want.push_back(3 * x[i + skip] + y[i]);
    test::check_near(stream.download(sum), want);
  }
  test_halves<kc::f16>(stream);
  test_halves<kc::bf16>(stream);

  for (const kc::Index bytes : {12, 60'001}) {
    auto row = stream.upload(std::vector{1, 2, 3, 4, 5, 6});
    stream.launch<mirror>(kc::Config{.grid = {2}, .block = {3}, .shared_bytes = bytes}, row);
    test::check_equal(stream.download(row), {4, 3, 2, 7, 6, 5});
  }
  auto out = stream.zeros<int>(32);
  test::check_throws(kc::Errc::contract, "row.size() >= kc::block_dim().x", [&] {
    stream.launch<mirror>(kc::Config{.grid = {1}, .block = {3}, .shared_bytes = 11}, out);
  });
  test::check_throws(kc::Errc::contract, "shared_bytes is 300000", [&] {
    stream.launch<mirror>(kc::Config{.grid = {1}, .block = {3}, .shared_bytes = 300'000}, out);
  });

  std::vector<int> reversed(32), matrix(64);
  for (int i = 0; i < 32; ++i) {
    reversed[i] = 31 - i;
    matrix[2 * i + 1] = i;
  }
  stream.launch<permute>(kc::Grid{1}, stream.upload(reversed), out);
  test::check_equal(stream.download(out), reversed);
  stream.fill(out, 0);
  stream.launch<with_pointers>(kc::Grid{1}, stream.upload(matrix, 32, 2).permute(1, 0), out);
  test::check_equal(stream.download(out), reversed);
  return test::finish();
}
