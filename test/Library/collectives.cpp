// Shuffles, votes, reductions and scans, for groups, warps and blocks.
// RUN: %run %s
#include "check.h"

#include <algorithm>
#include <bit>
#include <numeric>

/// x -> scale * x + shift. Composing these is associative, but not commutative.
struct Affine {
  unsigned scale, shift;
  bool operator==(const Affine &) const = default;
};
constexpr auto then = [](Affine f, Affine g) {
  return Affine{f.scale * g.scale, f.shift * g.scale + g.shift};
};

struct Shuffled {
  int indexed, up, down, butterfly;
  unsigned votes, peers;
  int any, all, count, sum, min, max;
  Affine total, inclusive, exclusive;
  bool operator==(const Shuffled &) const = default;
};

Affine affine(int value) { return {2U * value + 3, 7U * value}; }
constexpr Affine initial{5, 11};

template <int Size>
[[kc::kernel, kc::block(64)]] void in_groups(kc::Slice<int> in, kc::DisjointSlice<Shuffled> out) {
  using Group = kc::warp::Group<Size>;
  const int v = in[kc::index_1d()];
  out[kc::index_1d()] = {Group::shuffle(v, v),
                         Group::shuffle_up(v, 3),
                         Group::shuffle_down(v, 3),
                         Group::shuffle_xor(v, 5),
                         Group::ballot(v % 2 == 0),
                         Group::match(v % 3),
                         Group::any(v > 90),
                         Group::all(v > 5),
                         Group::count(v > 50),
                         Group::sum(v),
                         Group::min(v),
                         Group::max(v),
                         Group::reduce(affine(v), then),
                         Group::inclusive_scan(affine(v), then),
                         Group::exclusive_scan(affine(v), initial, then)};
}

template <int Size> void test_groups(kc::Stream &stream) {
  const auto in = test::random<int>(128);
  std::vector<Shuffled> want;
  for (int i = 0; i < 128; ++i) {
    const int lane = i % Size, *group = &in[i - lane];
    Shuffled s{};
    s.indexed = group[in[i] % Size];
    s.up = group[lane >= 3 ? lane - 3 : lane];
    s.down = group[lane + 3 < Size ? lane + 3 : lane];
    s.butterfly = group[(lane ^ 5) % Size];
    s.all = 1;
    s.min = 100;
    s.total = {1, 0};
    for (int other = 0; other < Size; ++other) {
      const int v = group[other];
      s.votes |= unsigned{v % 2 == 0} << other;
      s.peers |= unsigned{v % 3 == in[i] % 3} << other;
      s.any |= v > 90;
      s.all &= v > 5;
      s.count += v > 50;
      s.sum += v;
      s.min = std::min(s.min, v);
      s.max = std::max(s.max, v);
      if (other == lane)
        s.exclusive = then(initial, s.total);
      s.total = then(s.total, affine(v));
      if (other == lane)
        s.inclusive = s.total;
    }
    want.push_back(s);
  }
  auto out = stream.allocate<Shuffled>(128);
  stream.launch<in_groups<Size>>(kc::Grid{2}, stream.upload(in), out);
  test::check_equal(stream.download(out), want);
}

struct Combined {
  double sum;
  float min, max;
  int all, count;
  Affine total, inclusive, exclusive;
  bool operator==(const Combined &) const = default;
};

// The loop reuses each collective's shared memory.
[[kc::kernel]] void in_blocks(int rounds, kc::Slice<int> in, kc::DisjointSlice<Combined> out) {
  const int v = in[kc::index_1d()];
  for (int round = 0; round < rounds; ++round)
    out[kc::index_1d()] = {kc::block_sum(double(v + round)),
                           kc::block_min(float(v)),
                           kc::block_max(float(v)),
                           kc::sync_threads_and(v > 0),
                           kc::sync_threads_count(v > 50),
                           kc::block_reduce(affine(v), then),
                           kc::block_inclusive_scan(affine(v), then),
                           kc::block_exclusive_scan(affine(v), initial, then)};
}

void test_blocks(kc::Stream &stream, int threads) {
  const auto in = test::random<int>(2 * threads);
  std::vector<Combined> want;
  for (int i = 0; i < 2 * threads; ++i) {
    Combined c{0, 100, 0, 1, 0, {1, 0}, {}, {}};
    for (int other = i - i % threads; other / threads == i / threads; ++other) {
      const int v = in[other];
      c.sum += v + 1;
      c.min = std::min(c.min, float(v));
      c.max = std::max(c.max, float(v));
      c.all &= v > 0;
      c.count += v > 50;
      if (other == i)
        c.exclusive = then(initial, c.total);
      c.total = then(c.total, affine(v));
      if (other == i)
        c.inclusive = c.total;
    }
    want.push_back(c);
  }
  auto out = stream.allocate<Combined>(2 * threads);
  stream.launch<in_blocks>(kc::Config{.grid = {2}, .block = {threads}}, 2, stream.upload(in), out);
  test::check_equal(stream.download(out), want);
}

[[kc::kernel, kc::block(8, 4, 2)]] void in_three_dimensions(kc::DisjointSlice<int, 3> out) {
  kc::require(kc::grid_dim().x == 1 && kc::grid_dim().y == 1 && kc::grid_dim().z == 1);
  const auto t = kc::thread_idx();
  out(t.z, t.y, t.x) = kc::block_exclusive_scan(1);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  test_groups<1>(stream);
  test_groups<8>(stream);
  test_groups<32>(stream);
  for (const int threads : {32, 96, 512})
    test_blocks(stream, threads);

  auto ranks = stream.zeros<int>(2, 4, 8);
  stream.launch<in_three_dimensions>(kc::Grid{1}, ranks);
  std::vector<int> want(64);
  std::iota(want.begin(), want.end(), 0);
  test::check_equal(stream.download(ranks), want);
  return test::finish();
}
