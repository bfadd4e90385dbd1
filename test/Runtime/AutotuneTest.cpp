#include "Kernels.h"

#include <cstdlib>
#include <map>

namespace kc::test {
namespace {

/// Each test has a `Site` of its own, and so winners of its own.
struct Autotune : testing::Test {
  /// A candidate is how often it fills the tensor, and suits problems of at least its own size.
  template <int Site, int... Fills> int tune(Stream &on, Index problem) {
    auto tensor = on.allocate<int>(1 << 16);
    const int winner = autotune<Fills...>(on, {problem}, [&]<int Count> {
      if (Count > problem)
        return false;
      ++calls[Count];
      for (int fill = 0; fill < Count; ++fill)
        on.fill(tensor, Count);
      return true;
    });
    last = std::move(tensor);
    return winner;
  }

  Stream stream = Device::open().new_stream();
  std::map<int, int> calls;
  Tensor<int> last;
};

TEST_F(Autotune, LeavesTheWinnersResultAndThenRunsItAlone) {
  const int fills[] = {3, 1, 2};
  const int winner = fills[tune<0, 3, 1, 2>(stream, 9)];
  EXPECT_EQ(stream.download(last)[0], winner);
  EXPECT_EQ(calls.size(), 3U);
  calls.clear();
  EXPECT_EQ((fills[tune<0, 3, 1, 2>(stream, 9)]), winner);
  EXPECT_EQ(calls, (std::map<int, int>{{winner, 1}}));
}

TEST_F(Autotune, TunesEachProblemAndDevice) {
  tune<1, 1, 2>(stream, 5);
  calls.clear();
  tune<1, 1, 2>(stream, 6);
  EXPECT_EQ(calls.size(), 2U);
  calls.clear();
  Stream other = Device::cpu(1).new_stream();
  tune<1, 1, 2>(other, 5);
  EXPECT_EQ(calls.size(), 2U);
}

TEST_F(Autotune, SkipsWhatDoesNotSuit) {
  EXPECT_EQ((tune<2, 7, 4>(stream, 5)), 1);
  EXPECT_EQ(calls, (std::map<int, int>{{4, 1}}));
  EXPECT_ERROR(contract, "none of the 2 candidates suits", tune<2, 7, 4>(stream, 3));
}

TEST_F(Autotune, TakesTheFirstThatSuitsWhereItCannotTime) {
  auto tensor = stream.zeros<int>(4);
  const auto fill = [&] {
    return autotune<2, 1>(stream, {},
                          [&]<int Value> { ++calls[Value], stream.fill(tensor, Value); });
  };
  const Graph graph = stream.capture([&] { EXPECT_EQ(fill(), 0); });
  setenv("KC_AUTOTUNE", "0", 1);
  EXPECT_EQ(fill(), 0);
  unsetenv("KC_AUTOTUNE");
  EXPECT_EQ(calls, (std::map<int, int>{{2, 2}}));
  fill();
  EXPECT_GT(calls[1], 0);
}

} // namespace
} // namespace kc::test
