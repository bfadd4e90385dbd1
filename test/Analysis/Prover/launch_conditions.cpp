// A launch fails exactly if some thread would reach outside its input. The host runs the same code
// for every thread to find out whether one does.
// RUN: %run %s
// RUN: %kernelc check --forbid-kernel-checks -I%inputs %s
#include "check.h"

#include <algorithm>
#include <climits>
#include <random>

using kc::Index;

struct Place {
  int t, block, threads, blocks;
  int global() const { return block * threads + t; }
};

template <class Walk>
[[kc::kernel]] void any_block(int n, int m, kc::Slice<float> in, kc::DisjointSlice<float> out) {
  const Place place{kc::thread_idx().x, int(kc::block_idx().x), kc::block_dim().x,
                    int(kc::grid_dim().x)};
  float sum = 0;
  Walk()(place, n, m, [&](Index i) { sum += in[i]; });
  out[kc::index_1d()] = sum;
}

template <class Walk>
[[kc::kernel, kc::block(8)]] void fixed_block(int n, int m, kc::Slice<float> in,
                                              kc::DisjointSlice<float> out) {
  float sum = 0;
  Walk()(Place{kc::thread_idx().x, int(kc::block_idx().x), 8, int(kc::grid_dim().x)}, n, m,
         [&](Index i) { sum += in[i]; });
  out[kc::index_1d()] = sum;
}

template <bool Fixed, class Walk> void compare(const char *name, Walk walk) {
  static kc::Stream stream = kc::Device::open().new_stream();
  static auto in = stream.zeros<float>(4096), out = stream.zeros<float>(64);
  std::mt19937 engine(1);
  auto draw = [&](int low, int high) { return std::uniform_int_distribution(low, high)(engine); };
  int refusals = 0, wrong = 0;
  constexpr int rounds = 400;
  for (int round = 0; round < rounds; ++round) {
    const int n = draw(-3, 40), m = draw(-3, 12), threads = Fixed ? 8 : draw(1, 9),
              blocks = draw(1, 5);
    Index least = 0, most = -1;
    for (int i = 0; i < blocks * threads; ++i)
      walk(Place{i % threads, i / threads, threads, blocks}, n, m, [&](Index at) {
        least = std::min(least, at);
        most = std::max(most, at);
      });
    const Index size = std::max<Index>(most + draw(0, 1), 0);
    bool refused = false;
    try {
      const kc::Config shape{.grid = {blocks}, .block = {threads}};
      if constexpr (Fixed)
        stream.launch<fixed_block<Walk>>(shape, n, m, in.slice(0, size), out);
      else
        stream.launch<any_block<Walk>>(shape, n, m, in.slice(0, size), out);
    } catch (const kc::Error &error) {
      refused = error.code() == kc::Errc::bounds;
    }
    refusals += refused;
    wrong += refused != (least < 0 || most >= size);
  }
  stream.sync();
  test::check(wrong == 0 && refusals > 0 && refusals < rounds, name);
}

[[kc::kernel, kc::block(1)]] void pitched(int pitch, kc::DisjointSlice<int> x) {
  kc::require(pitch > 0);
  x[int(kc::block_idx().x) * pitch * 4] = 1;
}

[[kc::kernel, kc::block(64)]] void hashes(unsigned seed, kc::AtomicSlice<int> bins) {
  kc::require(bins.size() >= 16);
  const int i = kc::index_1d();
  bins[(i * 2654435761u + seed) % 16].fetch_add(1);
  bins[(i * 73856093 ^ int(seed)) & 15].fetch_add(1);
  bins[std::uint64_t(i) * 0x9E3779B97F4A7C15 >> 60].fetch_add(1);
}

int main() {
  compare<false>("guard", [](Place p, int n, int m, auto read) {
    if (p.global() >= m && p.global() < n - 1)
      read(p.global() + 1), read(p.global() - 1);
  });
  compare<false>("grid stride", [](Place p, int n, int m, auto read) {
    for (int i = p.global(); i < n; i += p.threads * p.blocks)
      read(i * m);
  });
  compare<false>("rows", [](Place p, int n, int m, auto read) {
    for (int column = p.t; column < m; column += p.threads)
      read(p.block * n + column);
  });
  compare<false>("halving", [](Place p, int n, int m, auto read) {
    for (int half = p.threads / 2; half > 0; half /= 2)
      if (p.t < half)
        read(p.t + half + m);
  });
  compare<true>("window", [](Place p, int n, int m, auto read) {
    for (int d = -m; d <= m; ++d)
      if (p.global() + d >= 0 && p.global() + d < n)
        read(p.global() + d);
  });
  compare<true>("two per thread", [](Place p, int n, int m, auto read) {
    if (const int i = p.block * 16 + p.t; i + 8 < n || m == 3)
      read(i + 8);
  });
  compare<true>("clamp", [](Place p, int n, int m, auto read) {
    read(std::min(std::max(p.global() - m, 0), n - 1));
  });
  compare<true>("tiles", [](Place p, int n, int m, auto read) {
    for (int k = 0; k < m; k += 4)
      if (p.block * 2 + p.t / 4 < n)
        read((p.block * 2 + p.t / 4) * m + k + p.t % 4);
  });
  compare<true>("division", [](Place p, int n, int m, auto read) {
    if (m > 0 && p.global() < n)
      read(p.global() % m * 7 + p.global() / m);
  });
  compare<true>("counting down", [](Place p, int n, int m, auto read) {
    for (int i = n - 1 - p.t; i >= m; i -= 8)
      read(i);
  });
  compare<true>("triangle", [](Place p, int n, int m, auto read) {
    for (int j = 0; j < p.global() && j != m; ++j)
      read(3 * j + p.t);
  });
  compare<true>("after a loop", [](Place p, int n, int m, auto read) {
    int i = p.t;
    while (i < n)
      i += 3;
    read(i - m);
  });

  kc::Stream stream = kc::Device::open().new_stream();
  auto x = stream.zeros<int>(16);
  test::check_throws(kc::Errc::bounds, "",
                     [&] { stream.launch<pitched>(kc::Grid{2}, 1 << 30, x); });
  stream.launch<pitched>(kc::Grid{1}, 1 << 30, x);
  stream.launch<hashes>(kc::Grid{4}, UINT_MAX, x);
  int total = 0;
  for (const int count : stream.download(x))
    total += count;
  test::check(total == 1 + 3 * 256, "hashes wrap");
  return test::finish();
}
