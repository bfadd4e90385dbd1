// A check that goes ahead of its loop fails just when one of the iterations would have.
// RUN: %kernelc run -I%inputs %s | FileCheck %s --check-prefix=RESULT
// RUN: %kernelc check --report -I%inputs %s | FileCheck %s --implicit-check-not="in a loop"
// RESULT: PASSED
#include "check.h"

#include <climits>

using kc::Index;

// Each sums `x` from the first of `ends` towards the second.
#define WALK(name, Counter, End, test, move)                                                       \
  template <class Ends, class X> int walk_##name(const Ends &ends, const X &x) {                   \
    int sum = 0;                                                                                   \
    const auto end = static_cast<End>(ends[1]);                                                    \
    for (auto j = static_cast<Counter>(ends[0]); test; move)                                       \
      sum += x[j];                                                                                 \
    return sum;                                                                                    \
  }                                                                                                \
  [[kc::kernel, kc::block(1)]] void name(kc::Slice<Index> ends, kc::Slice<int> x,                  \
                                         kc::DisjointSlice<int> y) {                               \
    y[kc::index_1d()] = walk_##name(ends, x);                                                      \
  }

// CHECK-COUNT-5: the index into 'x', before its loop
WALK(strided, Index, Index, j < end, j += 3)
WALK(inclusive, Index, Index, j <= end, j += 2)
WALK(falling, int, int, j >= end, --j)
WALK(subtracting, Index, Index, j > end, j -= 3)
WALK(narrow, int, Index, j > end, j -= 2)

// This may never meet its bound, and so is checked as it goes.
// CHECK: kernel 'away'
// CHECK: the index into 'x', in a loop
WALK(away, int, int, j < end, --j)

namespace {

struct Outside {};

/// Six ones, on the host.
struct Ones {
  int operator[](Index i) const { return i >= 0 && i < 6 ? 1 : throw Outside(); }
};

} // namespace

template <auto Kernel, auto Reference> static void compare(kc::Stream &stream) {
  auto x = stream.full(1, 6), y = stream.zeros<int>(1);
  for (Index first = -2; first <= 8; ++first) {
    for (const Index end :
         std::initializer_list<Index>{INT_MIN, -3, -2, -1, 0, 1, 4, 5, 6, 7, 8, 9, INT_MAX,
                                      (Index{1} << 32) + 2, 2 - (Index{1} << 32)}) {
      const std::vector ends{first, end};
      auto run = [&] {
        stream.launch<Kernel>(kc::Grid{1}, stream.upload(ends), x, y);
        return stream.download(y);
      };
      try {
        const int sum = Reference(ends, Ones());
        test::check_equal(run(), std::vector{sum});
      } catch (Outside) {
        test::check_throws(kc::Errc::bounds, "", run);
      }
    }
  }
}

int main() {
  kc::Stream stream = kc::Device::open().new_stream();
  using Ends = std::vector<Index>;
  compare<strided, walk_strided<Ends, Ones>>(stream);
  compare<inclusive, walk_inclusive<Ends, Ones>>(stream);
  compare<falling, walk_falling<Ends, Ones>>(stream);
  compare<subtracting, walk_subtracting<Ends, Ones>>(stream);
  compare<narrow, walk_narrow<Ends, Ones>>(stream);
  compare<away, walk_away<Ends, Ones>>(stream);
  return test::finish();
}
