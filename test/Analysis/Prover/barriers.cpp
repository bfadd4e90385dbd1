// Threads that work together through shared memory, correctly.
// RUN: %verify %s
// expected-no-diagnostics
#include <kc/kc.h>

#include <algorithm>

using kc::Index;
using In = kc::Slice<float>;
using Out = kc::DisjointSlice<float>;

inline int thread() { return kc::thread_idx().x; }

[[kc::kernel]] void sum_in_any_block(In x, Out sums) {
  kc::Shared<float, 1024> s;
  const unsigned t = thread();
  s[t] = x[kc::index_1d()];
  kc::sync_threads();
  for (unsigned half = kc::block_dim().x / 2; half > 0; half >>= 1) {
    if (t < half)
      s[t] += s[t + half];
    kc::sync_threads();
  }
  if (t == 0)
    sums[kc::block_idx().x] = s[0];
}

[[kc::kernel]] void interleaved_sum(In x, Out sums) {
  kc::DynamicShared<float> s;
  s[thread()] = x[kc::index_1d()];
  for (int gap = 1; gap < kc::block_dim().x; gap *= 2) {
    kc::sync_threads();
    if (thread() % (2 * gap) == 0 && thread() + gap < kc::block_dim().x)
      s[thread()] += s[thread() + gap];
  }
  if (thread() == 0)
    sums[kc::block_idx().x] = s[0];
}

[[kc::kernel, kc::block(256)]] void sum_with_last_warp(In x, Out sums) {
  kc::Shared<float, 256> s;
  const int t = thread();
  s[t] = x[kc::index_1d()];
  kc::sync_threads();
  for (int half = 128; half > 32; half /= 2) {
    if (t < half)
      s[t] += s[t + half];
    kc::sync_threads();
  }
  if (t < 32) {
    for (int half = 32; half > 0; half /= 2) {
      const float total = s[t] + s[t + half];
      kc::warp::sync();
      s[t] = total;
      kc::warp::sync();
    }
    if (t == 0)
      sums[kc::block_idx().x] = s[0];
  }
}

[[kc::kernel]] void two_level_sum(In x, Out sums) {
  kc::Shared<float, 32> partial;
  const int lane = thread() % 32, warp = thread() / 32;
  float v = kc::warp::sum(x[kc::index_1d()]);
  if (lane == 0)
    partial[warp] = v;
  kc::sync_threads();
  if (warp == 0) {
    v = kc::warp::sum(lane < kc::block_dim().x / 32 ? partial[lane] : 0);
    if (lane == 0)
      sums[kc::block_idx().x] = v;
  }
}

[[kc::kernel, kc::block(256)]] void single_pass_sum(In x, kc::AtomicSlice<float> partial,
                                                    kc::AtomicSlice<unsigned> done, Out total) {
  kc::Shared<bool, 1> is_last;
  const float sum = kc::block_sum(x[kc::index_1d()]);
  if (thread() == 0) {
    partial[kc::block_idx().x].store(sum);
    is_last[0] = done[0].fetch_add(1) == kc::grid_dim().x - 1;
  }
  kc::sync_threads();
  if (!is_last[0])
    return;
  float all = 0;
  for (Index block = thread(); block < kc::grid_dim().x; block += 256)
    all += partial[block].load();
  all = kc::block_sum(all);
  if (thread() == 0) {
    total[0] = all;
    done[0].store(0);
  }
}

[[kc::kernel, kc::block(64)]] void last_block_by_vote(kc::AtomicSlice<int> done, Out out) {
  if (kc::sync_threads_or(thread() == 0 && done[0].fetch_add(1) == kc::grid_dim().x - 1))
    out[thread()] = 1;
}

[[kc::kernel]] void ping_pong_scan(int n, In x, Out y) {
  kc::require(n == kc::block_dim().x);
  kc::Shared<float, 2048> s;
  const int t = thread();
  int out = 0, in = 1;
  s[t] = x[kc::index_1d()];
  kc::sync_threads();
  for (int offset = 1; offset < n; offset *= 2) {
    std::swap(in, out);
    s[out * n + t] = s[in * n + t] + (t >= offset ? s[in * n + t - offset] : 0);
    kc::sync_threads();
  }
  y[kc::index_1d()] = s[out * n + t];
}

inline int padded(int i) { return i + (i >> 5); }

[[kc::kernel, kc::block(512)]] void tree_scan(Out x) {
  constexpr int n = 1024;
  kc::Shared<float, n + 32> s;
  const int t = thread();
  const Index base = kc::block_idx().x * n;
  s[padded(t)] = x[base + t];
  s[padded(t + n / 2)] = x[base + t + n / 2];
  int offset = 1;
  for (int d = n >> 1; d > 0; d >>= 1, offset *= 2) {
    kc::sync_threads();
    if (t < d)
      s[padded(offset * (2 * t + 2) - 1)] += s[padded(offset * (2 * t + 1) - 1)];
  }
  if (t == 0)
    s[padded(n - 1)] = 0;
  for (int d = 1; d < n; d *= 2) {
    offset >>= 1;
    kc::sync_threads();
    if (t < d) {
      const int a = padded(offset * (2 * t + 1) - 1), b = padded(offset * (2 * t + 2) - 1);
      const float left = s[a];
      s[a] = s[b];
      s[b] += left;
    }
  }
  kc::sync_threads();
  x[base + t] = s[padded(t)];
  x[base + t + n / 2] = s[padded(t + n / 2)];
}

[[kc::kernel, kc::block(1024)]] void bitonic_sort(Out x) {
  kc::Shared<float, 1024> s;
  const unsigned t = thread();
  s[t] = x[kc::index_1d()];
  kc::sync_threads();
  for (unsigned k = 2; k <= 1024; k <<= 1) {
    for (unsigned j = k >> 1; j > 0; j >>= 1) {
      const unsigned partner = t ^ j;
      if (partner > t && (s[t] > s[partner]) == ((t & k) == 0))
        std::swap(s[t], s[partner]);
      kc::sync_threads();
    }
  }
  x[kc::index_1d()] = s[t];
}

[[kc::kernel, kc::block(256)]] void fft(In from, Out to) {
  constexpr int log_n = 9, n = 1 << log_n;
  kc::Shared<float, n> s;
  for (int i = thread(); i < n; i += 256) {
    int reversed = 0;
    for (int bit = 0; bit < log_n; ++bit)
      reversed |= (i >> bit & 1) << (log_n - 1 - bit);
    s[reversed] = from[kc::block_idx().x * n + i];
  }
  for (int stage = 0; stage < log_n; ++stage) {
    kc::sync_threads();
    const int half = 1 << stage, k = thread() & (half - 1), top = (thread() - k) * 2 + k;
    const float a = s[top], b = s[top + half];
    s[top] = a + b;
    s[top + half] = a - b;
  }
  kc::sync_threads();
  for (int i = thread(); i < n; i += 256)
    to[kc::block_idx().x * n + __builtin_bitreverse32(i) / (1u << (32 - log_n))] = s[i];
}

[[kc::kernel, kc::block(128)]] void odd_even_sort(Out x) {
  const Index base = kc::block_idx().x * 256;
  for (int round = 0; round < 256; ++round) {
    const int i = 2 * thread() + (round & 1);
    if (i + 1 < 256 && x[base + i] > x[base + i + 1])
      std::swap(x[base + i], x[base + i + 1]);
    kc::sync_threads();
  }
}

[[kc::kernel, kc::block(256)]] void sgemm(int m, int n, int k, In a, In b, Out c) {
  kc::require(m % 128 == 0 && n % 128 == 0 && k % 8 == 0);
  kc::require(kc::grid_dim().x == (m / 128) * (n / 128) && n > 0);
  kc::Shared<float, 2, 8 * 128> as, bs;
  const int t = thread(), top = kc::block_idx().x / (n / 128) * 128,
            left = kc::block_idx().x % (n / 128) * 128;
  float sums[8][8] = {};
  int side = 0;
  for (int at = 0; at < k; at += 8, side ^= 1) {
    for (int i = t; i < 1024; i += 256) {
      as(side, i % 8 * 128 + i / 8) = a[(top + i / 8) * k + at + i % 8];
      bs(side, i) = b[(at + i / 128) * n + left + i % 128];
    }
    kc::sync_threads();
    for (int step = 0; step < 8; ++step)
      for (int i = 0; i < 8; ++i)
        for (int j = 0; j < 8; ++j)
          sums[i][j] +=
              as(side, step * 128 + t / 16 * 8 + i) * bs(side, step * 128 + t % 16 * 8 + j);
  }
  for (int i = 0; i < 8; ++i)
    for (int j = 0; j < 8; ++j)
      c[(top + t / 16 * 8 + i) * n + left + t % 16 * 8 + j] = sums[i][j];
}

[[kc::kernel, kc::block(32, 8)]] void swizzled_transpose(kc::Slice<float, 2> in,
                                                         kc::DisjointSlice<float, 2> out) {
  kc::Shared<float, 32, 32> tile;
  const auto t = kc::thread_idx();
  const Index top = kc::block_idx().y * 32, left = kc::block_idx().x * 32;
  for (int row = t.y; row < 32; row += 8)
    tile(row, t.x ^ row) = in(top + row, left + t.x);
  kc::sync_threads();
  for (int row = t.y; row < 32; row += 8)
    out(left + row, top + t.x) = tile(t.x, row ^ t.x);
}

[[kc::kernel, kc::block(16, 16)]] void halo(int h, int w, In image, Out out) {
  kc::Shared<float, 20, 20> tile;
  const auto t = kc::thread_idx();
  const int top = kc::block_idx().y * 16, left = kc::block_idx().x * 16;
  for (int i = t.y * 16 + t.x; i < 400; i += 256)
    tile(i / 20, i % 20) =
        image[std::clamp(top + i / 20 - 2, 0, h - 1) * w + std::clamp(left + i % 20 - 2, 0, w - 1)];
  kc::sync_threads();
  float sum = 0;
  for (int dy = -2; dy <= 2; ++dy)
    for (int dx = -2; dx <= 2; ++dx)
      sum += tile(t.y + 2 + dy, t.x + 2 + dx);
  if (top + t.y < h && left + t.x < w)
    out[(top + t.y) * w + left + t.x] = sum;
}

[[kc::kernel, kc::block(64)]] void three_stages(int steps, Out x) {
  kc::Shared<float, 3, 64> s;
  int stage = 0;
  for (int step = 0; step < steps; ++step) {
    const int next = (stage + 1) % 3;
    s(next, thread()) = s(stage, 63 - thread());
    kc::sync_threads();
    stage = next;
  }
  x[kc::index_1d()] = s(stage, 0);
}

[[kc::kernel, kc::block(64)]] void until_settled(Out x) {
  kc::Shared<float, 64> s;
  float v = x[kc::index_1d()];
  bool changed;
  do {
    s[thread()] = v;
    kc::sync_threads();
    changed = s[(thread() + 1) % 64] < v;
    v = std::min(v, s[(thread() + 1) % 64]);
  } while (kc::sync_threads_or(changed));
  x[kc::index_1d()] = v;
}

[[kc::kernel, kc::block(64)]] void until_a_shared_flag(Out x) {
  kc::Shared<float, 1> error;
  for (int round = 0;; ++round) {
    if (thread() == round % 64)
      error[0] = x[kc::index_1d()] /= 2;
    kc::sync_threads();
    if (error[0] < 1e-3f)
      break;
    kc::sync_threads();
  }
}

[[kc::kernel, kc::block(64)]] void uniform_branches(bool smooth, kc::Slice<int> lengths, Out x) {
  kc::Shared<float, 64> s;
  if (kc::block_idx().x >= lengths.size())
    return;
  for (int round = 0; round < lengths[kc::block_idx().x]; ++round) {
    if (!smooth && round % 3 != 0)
      continue;
    s[thread()] = x[kc::index_1d()];
    kc::sync_threads();
    x[kc::index_1d()] = s[63 - thread()];
    kc::sync_threads();
  }
}

[[kc::kernel, kc::block(64)]] void whole_blocks_return(int n, Out x) {
  kc::require(n % 64 == 0);
  if (kc::index_1d() >= n)
    return;
  x[kc::index_1d()] = kc::block_sum(x[kc::index_1d()]);
}

[[kc::kernel, kc::block(128)]] void lane_by_lane(In x, Out y) {
  float v = x[kc::index_1d()];
  for (unsigned busy = kc::warp::ballot(v > 0); busy != 0; busy &= busy - 1)
    v += kc::warp::shuffle(v, __builtin_ctz(busy));
  while (kc::warp::max(v) > 1)
    v /= 2;
  y[kc::index_1d()] = v;
}

[[kc::kernel, kc::block(256)]] void block_compaction(In x, kc::AtomicSlice<int> total, Out kept) {
  kc::Shared<float, 256> staged;
  kc::Shared<int, 1> count, base;
  if (thread() == 0)
    count[0] = 0;
  kc::sync_threads();
  if (const Index i = kc::index_1d(); i < x.size() && x[i] > 0)
    staged[kc::atomic(count[0]).fetch_add(1)] = x[i];
  kc::sync_threads();
  if (thread() == 0)
    base[0] = total[0].fetch_add(count[0]);
  kc::sync_threads();
  if (thread() < count[0])
    kept[base[0] + thread()] = staged[thread()];
}
