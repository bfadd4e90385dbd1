// Each kernel has one race, and must get one error.
// RUN: %verify -ferror-limit=0 -Xclang -verify-ignore-unexpected=note %s
// RUN: %verify -ferror-limit=0 -Xclang -verify-ignore-unexpected=note -g %s
#include <kc/kc.h>

#include <algorithm>

using kc::Index;
using In = kc::Slice<float>;
using Out = kc::DisjointSlice<float>;

inline int thread() { return kc::thread_idx().x; }
inline int global() { return int(kc::block_idx().x) * kc::block_dim().x + thread(); }

// An index that has been in a local array is unknown, which is no witness and no false bound.
[[kc::kernel, kc::block(64)]] void pointers_in_array(int which, Out y) {
  float *pair[] = {&y[2 * kc::index_1d()], &y[2 * kc::index_1d() + 1]};
  *pair[which & 1] = 1; // expected-error {{[kc-unproved]}}
}

[[kc::kernel]] void one_element(Out y) {
  y[0] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void every_block_alike(Out y) {
  y[thread()] = 1; // expected-error {{of block 1}}
}

[[kc::kernel, kc::block(8, 8)]] void forgets_an_axis(Out y) {
  y[kc::index_2d().x] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel]] void stride_may_be_zero(int stride, Out y) {
  y[global() * stride] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel]] void assumes_a_block_size(Out y) {
  y[kc::block_idx().x * 256 + thread()] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(16, 16)]] void unguarded_column(int cols, Out y) {
  y[kc::index_2d().y * cols + kc::index_2d().x] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void short_stride(Out y) {
  for (Index i = kc::index_1d(); i < y.size(); i += 64)
    y[i] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void one_too_many(Out y) {
  for (int k = 0; k <= 4; ++k)
    y[global() * 4 + k] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void only_in_a_late_iteration(int n, Out y) {
  for (int k = 0; k < n; ++k)
    y[global() + (k == 100000)] += 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void after_a_loop(Out y) {
  int k = 0;
  while (k < 10)
    k += 3;
  y[global() / (k - 10)] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(512)]] void narrowed(Out y) {
  const auto low = static_cast<unsigned char>(thread());
  y[kc::block_idx().x * 256 + low] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void hashed(Out y) {
  y[(global() * 2654435761u) % 16] = 1; // expected-error {{[kc-}}
}

[[kc::kernel, kc::block(64)]] void rounds_towards_zero(Out y) {
  if (kc::block_idx().x == 0 && thread() % 2 == 0)
    y[(thread() - 3) / 2 + 1] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void clamped(int n, Out y) {
  y[std::min(global(), n - 1)] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void indirect(kc::Slice<int> to, Out y) {
  y[to[global()]] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void through_shared(Out y) {
  kc::Shared<int, 64> place;
  place[thread()] = global() / 2;
  y[place[thread()]] = 1; // expected-error {{[kc-unproved]}}
}

[[kc::kernel, kc::block(64)]] void shuffled_index(Out y) {
  int i = global();
  for (int k = 0; k < y.size(); ++k) {
    y[i] = 1; // expected-error {{[kc-}}
    i = kc::warp::shuffle_down(i, 1);
  }
}

struct Pair {
  float first, second;
};

[[kc::kernel, kc::block(2)]] void a_field_and_the_whole(kc::DisjointSlice<Pair> pairs) {
  if (thread() == 0)
    pairs[kc::block_idx().x] = pairs[kc::block_idx().x + (1LL << 31)];
  else
    pairs[kc::block_idx().x].second = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void two_tiles_one_barrier(int n, In a, Out y) {
  kc::Shared<float, 64> left, right;
  for (int k = 0; k < n; ++k) {
    left[thread()] = a[k]; // expected-error {{[kc-race]}}
    right[thread()] = a[k + 1];
    kc::sync_threads();
    y[global()] += left[k % 64] * right[k % 64];
  }
}

[[kc::kernel, kc::block(64)]] void barrier_in_a_loop_that_may_not_run(int n, Out y) {
  kc::Shared<float, 64> s;
  s[thread()] = 1; // expected-error {{[kc-race]}}
  for (int k = 0; k < n; ++k)
    kc::sync_threads();
  y[global()] = s[63 - thread()];
}

[[kc::kernel, kc::block(64)]] void barrier_now_and_then(int n, Out y) {
  kc::Shared<float, 64> s;
  for (int k = 0; k < n; ++k) {
    s[(thread() + k) % 64] = 1; // expected-error {{[kc-race]}}
    if (k != 1000)
      kc::sync_threads();
  }
}

[[kc::kernel, kc::block(64)]] void last_iteration_meets_what_follows(int n, Out y) {
  kc::Shared<float, 64> s;
  for (int k = 0; k < n; ++k) {
    kc::sync_threads();
    s[thread()] = k; // expected-error {{[kc-race]}}
  }
  y[global()] = s[0];
}

[[kc::kernel, kc::block(64)]] void break_skips_the_barrier(In x, Out y) {
  kc::Shared<float, 64> s;
  for (int k = 0;; ++k) {
    s[thread()] = k; // expected-error {{[kc-race]}}
    if (x[k] < 0)
      break;
    kc::sync_threads();
  }
  y[global()] = s[0];
}

[[kc::kernel, kc::block(64)]] void scan_in_place(Out y) {
  kc::Shared<float, 64> s;
  for (int gap = 1; gap < 64; gap *= 2) {
    if (thread() >= gap)
      s[thread()] += s[thread() - gap]; // expected-error {{[kc-race]}}
    kc::sync_threads();
  }
}

[[kc::kernel, kc::block(64)]] void in_lockstep(Out y) {
  kc::Shared<float, 64> s;
  for (int half = 32; half > 0; half /= 2)
    if (thread() < half)
      s[thread()] += s[thread() + half]; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void warp_barrier_between_warps(Out y) {
  kc::Shared<float, 64> s;
  s[thread()] = 1; // expected-error {{[kc-race]}}
  kc::warp::sync();
  y[global()] = s[thread() ^ 32];
}

[[kc::kernel, kc::block(64)]] void sides_never_swap(int n, Out y) {
  kc::Shared<float, 2, 64> s;
  int side = 0;
  for (int k = 0; k < n; ++k, side = (side + 2) % 2) {
    s(side, thread()) = k; // expected-error {{[kc-race]}}
    kc::sync_threads();
    y[global()] += s(side, 0);
  }
}

[[kc::kernel, kc::block(64)]] void atomic_meets_plain(kc::Slice<int> key,
                                                      kc::DisjointSlice<int> y) {
  kc::Shared<int, 64> bins;
  kc::atomic(bins[key[global()]]).fetch_add(1); // expected-error {{[kc-race]}}
  y[global()] = bins[thread()];
}

[[kc::kernel, kc::block(64)]] void scope_too_narrow(kc::AtomicSlice<int> sum) {
  sum[0].fetch_add(1, kc::Order::relaxed, kc::Scope::block); // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void ticket_too_small(kc::AtomicSlice<int> count, Out y) {
  const int slot = count[0].fetch_add(1);
  for (int k = 0; k < 2; ++k)
    y[slot + k] = 1; // expected-error {{[kc-}}
}

[[kc::kernel, kc::block(64)]] void tickets_from_two_counters(kc::AtomicSlice<int> count, Out y) {
  y[count[thread() % 2].fetch_add(1)] = 1; // expected-error {{[kc-}}
}

[[kc::kernel, kc::block(64)]] void ticket_handed_back(kc::AtomicSlice<int> count, Out y) {
  y[count[0].fetch_add(1)] = 1; // expected-error {{[kc-}}
  count[0].fetch_sub(1);
}

[[kc::kernel, kc::block(64)]] void counter_reset(kc::AtomicSlice<int> count, Out y) {
  const int slot = count[0].fetch_add(1);
  y[slot] = 1; // expected-error {{[kc-}}
  if (slot == 7)
    count[0].store(0);
}

[[kc::kernel, kc::block(64)]] void tickets_of_each_block(Out y) {
  kc::Shared<int, 1> count;
  y[kc::atomic(count[0]).fetch_add(1)] = 1; // expected-error {{[kc-}}
}

[[kc::kernel, kc::block(64)]] void last_block_trusts_the_counter(kc::AtomicSlice<int> done,
                                                                 Out partial, Out total) {
  if (thread() != 0)
    return;
  partial[kc::block_idx().x] = 1; // expected-error {{[kc-race]}}
  if (done[0].fetch_add(1) == kc::grid_dim().x - 1)
    total[0] = partial[0];
}

[[kc::kernel, kc::block(128)]] void not_a_permutation() {
  kc::Shared<int, 128> s;
  s[thread() * 6 % 128 ^ thread() >> 7] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void digit_may_be_negative(int n, Out y) {
  if (const int column = thread() - 1; column < n)
    y[kc::block_idx().x * n + column] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void digit_below_one_factor(int h, int w, Out y) {
  if (thread() < h * w && h > 0)
    y[int(kc::block_idx().x) * w + thread()] = 1; // expected-error {{[kc-race]}}
}

[[kc::kernel, kc::block(64)]] void base_changes_between_loads(Out y) {
  kc::Shared<int, 64> base;
  if (kc::block_idx().x > 0)
    return;
  const int before = base[0];
  kc::sync_threads();
  base[thread()] = before + 1;
  kc::sync_threads();
  y[(thread() < 32 ? before : base[0]) + 63 - thread()] = 1; // expected-error {{[kc-unproved]}}
}

[[kc::kernel, kc::block(64)]] void broadcast_overwritten(Out y) {
  kc::Shared<kc::Index, 1> base;
  if (thread() == 0)
    base[0] = kc::block_idx().x * 64;
  kc::sync_threads();
  if (thread() == 1)
    kc::atomic(base[0]).store(0);
  kc::sync_threads();
  y[base[0] + thread()] = 1; // expected-error {{[kc-unproved]}}
}

[[kc::kernel, kc::block(64)]] void broadcast_of_a_loop_ago(int n, Out y) {
  kc::Shared<kc::Index, 1> base;
  if (thread() == 0)
    base[0] = kc::block_idx().x * 64;
  for (int k = 0; k < n; ++k) {
    kc::sync_threads();
    y[base[0] + thread()] = 1; // expected-error {{[kc-unproved]}}
    kc::sync_threads();
    if (thread() == 0)
      base[0] = 0;
  }
}

[[kc::kernel, kc::block(64)]] void lagging_index(int n, Out y) {
  int previous = 0;
  for (int k = 0; k < n; ++k) {
    y[previous] = 1; // expected-error {{[kc-race]}}
    previous = global();
  }
}

[[kc::kernel, kc::block(64)]] void swapped_offsets(int n, Out y) {
  int mine = global(), other = global() ^ 1;
  for (int k = 0; k < n; ++k) {
    y[mine] = 1; // expected-error {{[kc-race]}}
    std::swap(mine, other);
  }
}

[[kc::kernel, kc::block(64)]] void counter_restarts(int n, Out y) {
  kc::Shared<int, 1> count;
  kc::Shared<int, 128> slots;
  const int first = kc::atomic(count[0]).fetch_add(1);
  kc::sync_threads();
  if (thread() == 0)
    count[0] = 0;
  kc::sync_threads();
  const int second = kc::atomic(count[0]).fetch_add(1);
  slots[thread() % 2 ? first : second] = 1; // expected-error {{[kc-unproved]}}
}
