#include "Kernels.h"

#include <coroutine>
#include <future>
#include <memory>

namespace kc::test {
namespace {

using List = std::vector<unsigned>;
using Matrix = Tensor<unsigned, 2>;

struct Chains : testing::Test {
  Stream stream = Device::open().new_stream();
};

/// 3 * x + 1
Lazy<Matrix> step(Lazy<Matrix> x) {
  return call<mix>(cover(4), std::move(x), ones<unsigned>(2, 2), zeros<unsigned>(2, 2)).get<2>();
}

TEST_F(Chains, DoNothingUntilRun) {
  const std::size_t before = stream.device().memory().in_use;
  bool ran = false;
  auto chain = step(upload(List{0, 1, 2, 3}, 2, 2)).then([&](Matrix x) {
    ran = true;
    return step(lazy(std::move(x)));
  });
  EXPECT_FALSE(ran);
  EXPECT_EQ(stream.device().memory().in_use, before);
  EXPECT_EQ(std::move(chain).to_host().sync_on(stream), (List{4, 13, 22, 31}));
  EXPECT_EQ(stream.device().memory().in_use, before);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  EXPECT_ERROR(moved, "has already run", std::move(chain).sync_on(stream));
}

TEST_F(Chains, GiveTheirArgumentsBack) {
  auto shared = stream.full(2U, 2, 2);
  auto [a, b, out] = call(prepare<mix>(stream.device(), cover(4)), shared.view(), full(5U, 2, 2),
                          stream.allocate<unsigned>(2, 2))
                         .sync_on(stream);
  EXPECT_EQ(stream.download(b), List(4, 5));
  EXPECT_EQ(stream.download(out), List(4, 11));
  EXPECT_ERROR(alias, "overlaps",
               call<mix>(cover(4), std::move(a), std::move(b), shared.view()).sync_on(stream));

  auto tiles = zeros<float>(10).partition<4>().sync_on(stream);
  EXPECT_EQ(tiles.count(0), 3);
  EXPECT_EQ(lazy(std::move(tiles)).unpartition().to_host().sync_on(stream), std::vector<float>(10));
}

TEST_F(Chains, ContinueWithHostValues) {
  const auto total =
      zip(full(3U, 2).to_host(), ones<unsigned>(1).to_host(), std::make_unique<int>(5))
          .then([](List threes, List one, std::unique_ptr<int> five) {
            return full(threes[1] + one[0] + *five, 1).to_host();
          })
          .then([](auto values) { return values[0]; })
          .sync_on(stream);
  EXPECT_EQ(total, 9U);
}

TEST_F(Chains, MayBeLong) {
  Lazy<int> count = lazy(0);
  for (int i = 0; i < 200000; ++i)
    count = std::move(count).then([](int n) { return n + 1; });
  EXPECT_EQ(std::move(count).sync_on(stream), 200000);
}

TEST_F(Chains, AreCapturedAndReplayed) {
  auto input = stream.zeros<unsigned>(2, 2);
  auto twice = step(step(lazy(input.view()))).capture(stream);
  for (const unsigned value : {1U, 10U}) {
    stream.fill(input, value);
    EXPECT_EQ(stream.download(twice.replay(stream)), List(4, 9 * value + 4));
  }
  EXPECT_ERROR(contract, "to_host cannot be captured", ones<int>(1).to_host().capture(stream));
}

/// A coroutine that starts at once, and that its owner destroys.
class Task {
public:
  struct promise_type { // NOLINT(readability-identifier-naming)
    Task get_return_object() { return Task(*this); }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_value(List values) { result.set_value(std::move(values)); }
    void unhandled_exception() { result.set_exception(std::current_exception()); }

    std::promise<List> result;
  };

  explicit Task(promise_type &promise)
      : result(promise.result.get_future()),
        coroutine(std::coroutine_handle<promise_type>::from_promise(promise)) {}

  std::future<List> result;
  std::coroutine_handle<> coroutine;
};

Task await(Lazy<List> chain, Stream &stream) {
  co_return co_await std::move(chain).async_on(stream);
}

/// Needs the host halfway.
Lazy<List> two_stages(Index size = 2) {
  return step(ones<unsigned>(2, 2)).to_host().then([size](List values) {
    return step(full(values[0], size, 2)).to_host();
  });
}

TEST_F(Chains, AreAwaited) {
  EXPECT_EQ(await(two_stages(), stream).result.get(), List(4, 13));
  EXPECT_ERROR(contract, "requirement", await(two_stages(3), stream).result.get());
  EXPECT_EQ(two_stages().async_on(stream).get(), List(4, 13));
}

TEST_F(Chains, FuturesOutliveTheirStream) {
  auto future = two_stages().async_on(stream);
  stream = stream.device().new_stream();
  while (!future.is_ready()) {
  }
  EXPECT_EQ(std::move(future).get(), List(4, 13));
  EXPECT_ERROR(moved, "already taken", future.is_ready()); // NOLINT(bugprone-use-after-move)
}

TEST(Futures, BlockNoThread) {
  Stream held = Device::cpu().new_stream(), free = Device::cpu().new_stream();
  const Gate gate(held);
  Task waiting = await(two_stages(), held), cancelled = await(two_stages(), held);
  two_stages().async_on(held);
  EXPECT_FALSE(zip(two_stages(), two_stages()).async_on(held).is_ready());
  cancelled.coroutine.destroy();
  EXPECT_EQ(await(lazy(List{1}), free).result.get(), List{1});
  gate.open();
  EXPECT_EQ(waiting.result.get(), List(4, 13));
}

} // namespace
} // namespace kc::test
