// Rings, clusters, published cells, checked indices, narrow and wide atomics, and groups that part.
// RUN: %run %s
#include "check.h"

#include <numeric>

using kc::Index;

[[kc::kernel, kc::block(96)]] void ring_sums(kc::Slice<int> x, kc::DisjointSlice<int> out) {
  kc::Shared<int, 3, 64> stages;
  const int t = kc::thread_idx().x;
  kc::Ring<3> ring(t == 64, t < 64);
  const Index items = x.size() / 64;
  if (t == 64) {
    for (Index item = 0; item < items; ++item) {
      ring.copy<64>(stages(ring.acquire(), 0), x, 64 * item);
      ring.commit();
    }
  } else if (t < 64) {
    int sum = 0;
    for (Index item = 0; item < items; ++item) {
      sum += stages(ring.wait(), 63 - t);
      ring.release();
    }
    out[kc::block_idx().x * 64 + t] = sum;
  }
}

[[kc::kernel, kc::block(32)]] void pass_on(kc::DisjointSlice<int> out, int clusters) {
  if (kc::block_idx().x / 4 >= clusters)
    return;
  const kc::Cluster<4> cluster;
  kc::ClusterShared<int, 4, 32> mail;
  const int t = kc::thread_idx().x;
  mail((cluster.rank() + 1) % 4, t) = static_cast<int>(kc::index_1d());
  cluster.sync();
  out[kc::index_1d()] = mail(cluster.rank(), 31 - t);
}

static void check_hopper(kc::Stream &stream) {
  if (stream.device().is_gpu() && stream.device().properties().arch < 90)
    return;
  const std::vector<int> values = test::random<int>(64 * 10 + 1);
  auto x = stream.upload(values);
  // The second is not aligned for a bulk copy.
  for (const Index first : {0, 1}) {
    auto out = stream.zeros<int>(64);
    stream.launch<ring_sums>(kc::Grid{1}, x.slice(first, first + 640), out);
    std::vector<int> expected(64);
    for (int i = 0; i < 640; ++i)
      expected[63 - i % 64] += values[first + i];
    test::check_equal(stream.download(out), expected);
  }

  auto out = stream.zeros<int>(256);
  stream.launch<pass_on>(kc::Grid{12}, out, 2);
  std::vector<int> expected(256);
  for (int i = 0; i < 256; ++i)
    expected[i] = i / 128 * 128 + (i / 32 + 3) % 4 * 32 + 31 - i % 32;
  test::check_equal(stream.download(out), expected);
  test::check_throws(kc::Errc::contract, "'grid_dim().x % 4 == 0'",
                     [&] { stream.launch<pass_on>(kc::Grid{6}, out, 2); });
}

[[kc::kernel, kc::block(32)]] void chain(kc::DisjointSlice<int> out, kc::ZeroedSlice<int> tickets,
                                         kc::OnceSlice<bool> done) {
  const Index tile = kc::block_broadcast(kc::thread_idx().x == 0 ? tickets[0].fetch_add(1) : 0);
  const int t = kc::thread_idx().x;
  if (tile > 0)
    done.wait(tile - 1);
  out[32 * tile + t] = tile > 0 ? out[32 * tile - 1 - t] + 1 : t;
  kc::sync_threads();
  if (t == 0)
    done.publish(tile, true);
}

[[kc::kernel, kc::block(32)]] void relay(kc::Slice<int> x, kc::ZeroedSlice<int> tickets,
                                         kc::OnceSlice<int> sums) {
  if (kc::thread_idx().x != 0)
    return;
  const Index turn = tickets[0].fetch_add(1);
  int sum = turn > 0 ? sums.wait(turn - 1) : 0;
  // The first block takes long, so that another is waiting when it fails.
  for (Index i = 0; i < (turn == 0 ? x[0] : 0); ++i)
    sum += x[i];
  sums.publish(turn, sum);
}

/// A failed check spoils a GPU's context, so this is for the CPU device.
static void check_failed_publisher() {
  kc::Stream stream = kc::Device::cpu().new_stream();
  const auto x = stream.upload(std::vector(1 << 22, (1 << 22) + 1));
  test::check_throws(kc::Errc::bounds, "'x'", [&] {
    stream.launch<relay>(kc::Grid{2}, x, kc::fresh(1), kc::fresh(2));
    stream.sync();
  });
}

static void check_published(kc::Stream &stream) {
  auto out = stream.zeros<int>(32 * 21);
  auto launch = [&] { stream.launch<chain>(kc::Grid{21}, out, kc::fresh(1), kc::fresh(21)); };
  launch();
  test::check_equal(stream.download(out).back(), 31 + 20);
  kc::Graph graph = stream.capture(launch);
  for (int round = 0; round < 2; ++round) {
    stream.fill(out, 0);
    graph.replay(stream);
    test::check_equal(stream.download(out).back(), 31 + 20);
  }
}

[[kc::kernel, kc::block(32)]] void
spread(kc::OffsetSlice<int> starts, kc::DistinctSlice<int> places, kc::DisjointSlice<int> out) {
  if (const Index row = kc::index_1d(); row + 1 < starts.size())
    for (int k = starts[row]; k < starts[row + 1]; ++k)
      out[places[k]] = static_cast<int>(row);
}

[[kc::kernel, kc::block(32)]] void reverse_all(kc::DisjointSlice<int> x) {
  kc::require(x.size() == 32 * kc::grid_dim().x);
  const int other = x[x.size() - 1 - kc::index_1d()];
  kc::sync_grid();
  x[kc::index_1d()] = other;
}

static void check_indices(kc::Stream &stream) {
  auto starts = stream.upload(std::vector{0, 2, 2, 3});
  const kc::Offsets<int> offsets = stream.checked_offsets(starts);
  stream.fill(starts, 9);
  auto out = stream.full(-1, 4);
  stream.launch<spread>(kc::Grid{1}, offsets,
                        stream.checked_distinct(stream.upload(std::vector{3, 0, 1})), out);
  test::check_equal(stream.download(out), std::vector{0, 2, -1, 0});
  test::check_throws(kc::Errc::contract, "element 2 is 1, after 5",
                     [&] { stream.checked_offsets(stream.upload(std::vector{0, 5, 1})); });
  test::check_throws(kc::Errc::contract, "9 occurs twice",
                     [&] { stream.checked_distinct(starts); });

  std::vector<int> values = test::random<int>(96);
  auto x = stream.upload(values);
  stream.launch<reverse_all>(kc::Grid{3}, x);
  test::check_equal(stream.download(x), std::vector(values.rbegin(), values.rend()));
  auto huge = stream.allocate<int>(32 << 16);
  test::check_throws(kc::Errc::contract, "at once",
                     [&] { stream.launch<reverse_all>(kc::Grid{1 << 16}, huge); });
}

struct alignas(16) Pair {
  Index count, sum;
};

[[kc::kernel, kc::block(64)]] void count_all(kc::AtomicSlice<std::uint8_t> bytes,
                                             kc::AtomicSlice<std::int16_t> shorts,
                                             kc::AtomicSlice<Pair> pair) {
  const int t = kc::thread_idx().x;
  bytes[t % 3].fetch_add(5);
  shorts[t % 2].fetch_min(static_cast<std::int16_t>(-t));
  Pair seen = pair[0].load();
  while (!pair[0].compare_exchange(seen, {seen.count + 1, seen.sum + t})) {
  }
}

[[kc::kernel, kc::block(32)]] void groups_part(kc::DisjointSlice<int> out) {
  using Group = kc::warp::Group<8>;
  const int t = kc::thread_idx().x;
  int sum = 0;
  for (int round = 0; round < t / 8; ++round)
    sum += Group::sum(Group::lane()) + Group::count(t % 2 == 0);
  out[kc::index_1d()] = sum + __builtin_popcount(kc::warp::match_bits<2>(t)) + kc::warp::min(t - 3);
}

static void check_lanes(kc::Stream &stream) {
  auto out = stream.zeros<int>(32);
  stream.launch<groups_part>(kc::Grid{1}, out);
  std::vector<int> expected(32);
  for (int t = 0; t < 32; ++t)
    expected[t] = t / 8 * 32 + 8 - 3;
  test::check_equal(stream.download(out), expected);

  if (stream.device().is_gpu() && stream.device().properties().arch < 90)
    return;
  auto bytes = stream.zeros<std::uint8_t>(3);
  auto shorts = stream.zeros<std::int16_t>(2);
  auto pair = stream.upload(std::vector{Pair{0, 0}});
  stream.launch<count_all>(kc::Grid{3}, bytes, shorts, pair);
  test::check_equal(stream.download(bytes),
                    std::vector<std::uint8_t>{66 * 5 % 256, 63 * 5 % 256, 63 * 5 % 256});
  test::check_equal(stream.download(shorts), std::vector<std::int16_t>{-62, -63});
  test::check_equal(stream.download(pair)[0].count, Index{192});
  test::check_equal(stream.download(pair)[0].sum, Index{3} * 2016);
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  check_hopper(stream);
  check_published(stream);
  check_failed_publisher();
  check_indices(stream);
  check_lanes(stream);
  return test::finish();
}
