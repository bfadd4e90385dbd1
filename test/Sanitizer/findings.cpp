// Each kernel has one flaw, or with `fixed` none.
// RUN: %kernelc run --sanitize --unsafe-skip-proof -I%inputs %s | FileCheck %s
// CHECK: PASSED
#include "check.h"

using kc::Order, kc::Scope;
using Out = kc::DisjointSlice<int>;

[[kc::kernel, kc::block(64)]] void within_block(bool fixed, Out x) {
  kc::Shared<int, 2, 32> s;
  const int t = kc::thread_idx().x;
#line 100
  s(t / 32, t % 32) = t;
  fixed ? kc::sync_threads() : kc::warp::sync();
  x[kc::index_1d()] = s(1 - t / 32, t % 32);
}

[[kc::kernel, kc::block(32)]] void within_warp(bool fixed, Out x) {
  const int next = x[kc::index_1d() ^ 1];
  fixed ? kc::warp::sync() : void(kc::warp::any(true));
  x[kc::index_1d()] = next;
}

[[kc::kernel, kc::block(32)]] void across_blocks(bool fixed, Out x) {
  const int other = x[kc::index_1d() ^ (fixed ? 1 : 32)];
  kc::sync_threads();
  x.unsafe_at(kc::index_1d()) = other;
}

// Only the first warp's reads are unordered with the write, and they are the oldest of many.
[[kc::kernel, kc::block(128)]] void old_reader(bool fixed, Out x) {
  const int t = kc::thread_idx().x;
  if (t < 32 && !fixed)
    x[2 + kc::index_1d()] = x[kc::block_idx().x];
  if (t >= 96) {
    x[2 + kc::index_1d()] = x[kc::block_idx().x];
    kc::warp::sync();
    if (t == 127)
      x[kc::block_idx().x] = 1;
  }
}

[[kc::kernel, kc::block(4)]] void bytes(bool fixed, Out x) {
  char *raw = reinterpret_cast<char *>(x.unsafe_data());
  raw[fixed ? kc::index_1d() : kc::index_1d() % 7] = 1;
}

[[kc::kernel, kc::block(32)]] void atomic_and_plain(bool fixed, Out x) {
  kc::atomic(x[0]).fetch_add(1);
  x[1 + kc::index_1d()] = fixed ? kc::atomic(x[0]).load() : x[0];
}

[[kc::kernel, kc::block(32)]] void narrow_scope(bool fixed, Out x) {
  kc::atomic(x[fixed ? kc::block_idx().x : 0]).fetch_add(1, Order::relaxed, Scope::block);
}

// The last block to take a ticket reads what every thread of the others wrote.
template <bool Fences> [[kc::kernel, kc::block(32)]] void last_block(bool fixed, Out x) {
  x[2 + kc::index_1d()] = 1;
  kc::sync_threads();
  int ticket = 0;
  if (kc::thread_idx().x == 0) {
    if (Fences && fixed)
      kc::fence(Order::release);
    ticket = kc::atomic(x[0]).fetch_add(1, !Fences && fixed ? Order::acq_rel : Order::relaxed);
    kc::fence(Fences ? Order::acquire : Order::relaxed);
  }
  if (kc::block_broadcast(ticket) == kc::grid_dim().x - 1)
    kc::atomic(x[1]).fetch_add(x[2 + kc::thread_idx().x]);
}

// The write that comes after the release is not covered by it.
[[kc::kernel, kc::block(32)]] void lock(bool fixed, Out x) {
  while (kc::atomic(x[0]).exchange(1, Order::acquire) != 0) {
  }
  x[1] += 1;
  kc::atomic(x[0]).store(0, Order::release);
  if (!fixed)
    x[1] += 1;
}

// Thread 2 hears of thread 0's write only through thread 1.
[[kc::kernel, kc::block(3)]] void relay(bool fixed, Out x) {
  const int t = kc::thread_idx().x;
  const kc::Index first = 4 * kc::block_idx().x;
  if (t == 0)
    x[first] = 1;
  else if (kc::atomic(x[first + t]).load(fixed || t == 2 ? Order::acquire : Order::relaxed) == 0)
    return;
  kc::atomic(x[first + t + 1]).store(t == 2 ? x[first] : 1, Order::release);
}

[[kc::kernel, kc::block(32)]] void unwritten(bool fixed, Out x) {
  kc::Shared<int, 32> s;
  const int t = kc::thread_idx().x;
  if (fixed || t != 7 || kc::block_idx().x == 0)
    s[t] = t;
  kc::sync_threads();
#line 200
  x[kc::index_1d()] = s[31 - t];
}

[[kc::kernel, kc::block(32)]] void divergent(bool fixed, Out x) {
  if (fixed || kc::thread_idx().x < 5)
    kc::sync_threads();
}

template <auto Kernel>
void finds(kc::Errc code, std::string_view text, test::Location at = test::Location::current()) {
  kc::Stream stream = kc::Device::open().new_stream();
  const auto run = [&](bool fixed) {
    auto x = stream.zeros<int>(512);
    stream.launch<Kernel>(kc::Grid{2}, fixed, x);
    stream.sync();
  };
  run(true);
  test::check_throws(code, text, [&] { run(false); }, at);
}

int main() {
  using enum kc::Errc;
  finds<within_block>(race, "findings.cpp:100: kernel 'within_block': a race on element [1, 0] of "
                            "'s': it is written by thread [32, 0, 0] of block [0, 0, 0] here, and "
                            "read by thread [0, 0, 0] of block [0, 0, 0] at ");
  finds<within_block>(race, "findings.cpp:102");
  finds<within_warp>(race, "element [0] of 'x'");
  finds<across_blocks>(race, "of block [1, 0, 0] here");
  finds<old_reader>(race, "written by thread [127, 0, 0]");
  finds<bytes>(race, "written by thread [3, 0, 0] of block [1, 0, 0]");
  finds<atomic_and_plain>(race, "written atomically");
  finds<narrow_scope>(race, "at block scope");
  finds<last_block<false>>(race, "element [2] of 'x'");
  finds<last_block<true>>(race, "element [2] of 'x'");
  finds<lock>(race, "element [1] of 'x'");
  finds<relay>(race, "read by thread [2, 0, 0]");
  finds<::unwritten>(kc::Errc::unwritten,
                     "findings.cpp:200: kernel 'unwritten': element [7] of 's' is read "
                     "by thread [24, 0, 0] of block [1, 0, 0], but nothing has written");
  finds<divergent>(trap, "waits at this barrier, but thread [5, 0, 0] has returned");
  return test::finish();
}
