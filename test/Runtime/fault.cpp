// A failed check reaches whoever waits for it, and destructors stay quiet on a GPU that it has cost
// its context. Fibers suit the sanitizers and the debugger.
// RUN: %run %s
// RUN: %kcc -g -fsanitize=address,undefined -fno-sanitize-recover=all -I%inputs %s %runtime -o %t
// RUN: %t 2>&1 | FileCheck %s --implicit-check-not=WARNING
// RUN: %if gdb %{ gdb -batch -ex 'break kc_cpu_fail' -ex run -ex bt %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=GDB %}
// CHECK: PASSED
// GDB: #0 {{.*}}kc_cpu_fail
// GDB: gather
// GDB: kc_fiber_main
// GDB-NOT: ??
#include "check.h"

#include <coroutine>
#include <future>

constexpr int gather_line = __LINE__ + 7;

[[kc::kernel, kc::block(64)]] void gather(kc::Slice<int> from, kc::DisjointSlice<int> out) {
  kc::Shared<int, 64> staged;
  const int thread = kc::thread_idx().x;
  staged[thread] = thread;
  kc::sync_threads();
  out[kc::index_1d()] = staged[from[thread]];
}

struct Detached {
  struct promise_type { // NOLINT(readability-identifier-naming)
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

template <class T> Detached await(kc::Future<T> future, std::promise<void> outcome) {
  try {
    co_await future;
    outcome.set_value();
  } catch (const kc::Error &) {
    outcome.set_exception(std::current_exception());
  }
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream(), other = stream.device().new_stream();
  std::vector<int> places(64, 63);
  const auto chain = [&] {
    return kc::call<gather>(kc::Grid{1}, stream.upload(places), stream.zeros<int>(64));
  };
  auto [from, out] = chain().sync_on(stream);
  test::check_equal(stream.download(out), places);
  const kc::Event event = other.record();
  const kc::Graph graph = other.capture([&] { other.fill(out, 1); });
  const kc::Pinned<int> pinned(stream.device(), 64);

  places[40] = 64;
  const std::string report =
      "fault.cpp:" + std::to_string(gather_line) + ": kernel 'gather': index 64 is outside";
  test::check_throws(kc::Errc::bounds, report, [&] {
    std::promise<void> outcome;
    std::future<void> awaited = outcome.get_future();
    await(chain().async_on(stream), std::move(outcome));
    awaited.get();
  });
  test::check_throws(kc::Errc::bounds, "whose extent is 64", [&] { chain().sync_on(other); });
  return test::finish();
}
