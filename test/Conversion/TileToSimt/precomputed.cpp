// The host's arithmetic for a form with TMA, and the divisions by its results, give what C++ does.
// RUN: %run %s --arch=sm_90a
// RUN: %kernelc build -I%inputs --emit=ptx %s -o - | FileCheck %s
#include "Inputs/products.h"

#include <limits>

using kc::bf16, kc::Slice, kc::Tile, kc::TileOut;

/// Divides by a parameter, and by something of each kind that the host computes from two.
template <class T> std::uint64_t mix(T own, T first, T second) {
  const T compared = T(first <= second) * (first & 90) + T(first != second);
  const T derived = ((first / second) ^ (first % second) ^ (kc::min(first, second) >> 3) ^
                     (kc::max(first, second) & 77) ^ compared) |
                    1;
  return std::uint64_t(own / second) * 7 + std::uint64_t(own % second) * 5 +
         std::uint64_t(own / derived) * 3 + std::uint64_t(derived);
}

// CHECK-LABEL: .entry _Z6divideIi{{.*}}$tma
// CHECK-NOT: {{div|rem}}.{{[su](32|64)}}
// CHECK: .entry
template <class T>
[[kc::tile_kernel]] void divide(TileOut<float, 64, 32> c, kc::ScatterSlice<std::uint64_t> out,
                                Slice<bf16, 2> a, Slice<T> dividends, T first, T second) {
  Tile<float, 64, 32> sum;
  for (Index k = 0; k < kc::ceil_div(a.extent(1), 64); ++k)
    sum = kc::mma(kc::load<64, 64>(a, 0, k), kc::transpose(kc::load<32, 64>(a, 0, k)), sum);
  c.store(sum);
  kc::scatter(out,
              kc::map([=](T own) { return mix(own, first, second); }, kc::load<64>(dividends, 0)),
              kc::iota<0, 64>());
}

template <class T> static void check_divisions() {
  constexpr T most = std::numeric_limits<T>::max(), least = std::numeric_limits<T>::min();
  std::vector<T> dividends = test::random<T>(64, double(least) / 2, double(most) / 2);
  std::ranges::copy(std::array{T(0), T(1), T(-1), T(least + 1), T(most - 1), most},
                    dividends.begin());
  const auto a = padded<bf16>(64, 64);
  auto c = poisoned<float>(64, 32);
  auto out = stream().zeros<std::uint64_t>(64);
  for (const T first : {T(0), T(1000), T(-77), most})
    for (const T second : {T(1), T(2), T(7), T(-1), T(-24), T(most / 2 + 2), most,
                           least < 0 ? least : T(most - 1)}) {
      stream().launch<divide<T>>(kc::partition<64, 32>(c), out, a, stream().upload(dividends),
                                 first, second);
      test::check(kc::last_form() == kc::Form::tma || stream().device().properties().arch < 90);
      std::vector<std::uint64_t> want;
      for (const T own : dividends)
        want.push_back(mix(own, first, second));
      test::check_equal(stream().download(out), want);
    }
}

int main() {
  check_divisions<int>();
  check_divisions<unsigned>();
  check_divisions<std::int64_t>();
  check_divisions<std::uint64_t>();
  return test::finish();
}
