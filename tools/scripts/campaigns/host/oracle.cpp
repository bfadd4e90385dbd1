// Chooses each kernel's trials, and prints a line for each: the kernel, the trial, what the oracle
// saw, the checksum, and what leaves the device free to differ.
#include "reference.h"

#include <cmath>
#include <cstdio>
#include <limits>
#include <map>

using namespace campaign;
using oracle::Fault;

namespace {

/// The oracle's runs are cheap, so it makes many, and passes on a few of each kind.
constexpr int candidate_count = 48, most_clean = 4, most_of_other_kinds = 2;

class Chooser {
public:
  explicit Chooser(const char *name) {
    for (; *name != '\0'; ++name)
      state_ = scramble(state_ + *name);
  }

  /// A wild trial has boundary values.
  Trial trial(bool is_wild) {
    Trial trial = {};
    is_wild_ = is_wild;
    trial.n = integer<i32>();
    trial.m = integer<i32>();
    trial.u = integer<u32>();
    trial.p = integer<i64>();
    trial.q = integer<u64>();
    trial.c = integer<i8>();
    trial.h = integer<u16>();
    trial.x = static_cast<float>(real());
    trial.y = real();
    trial.first_ticket = is_wild && below(2) == 0 ? integer<u32>() : 0;
    trial.blocks = pick({1, 1, 2, 2, 3});
    trial.pattern = below(is_wild ? pattern_count : pattern_count - 1);
    const bool is_roomy = below(3) != 0;
    for (int tensor = 0; tensor < tensor_count; ++tensor) {
      Extents &extents = trial.extents[tensor] = capacities[tensor];
      if (is_roomy || tensor == sink)
        continue;
      extents.rows = std::min<i64>(extents.rows, pick({1, 3, 8, 33, 64, 100}));
      extents.columns = std::min<i64>(extents.columns, pick({0, 1, 7, 32, 64, 65, 100, 200, 400}));
    }
    return trial;
  }

private:
  int below(int limit) { return static_cast<int>(scramble(++state_) % limit); }
  template <class T> T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }

  template <class T> T integer() {
    if (!is_wild_ || below(2) == 0)
      return pick({1, 1, 2, 2, 3, 4, 5, 7, 8, 9, 16, 31, 32, 33, 64, 100});
    constexpr int bits = 8 * sizeof(T);
    const int exponent = pick({0, 0, bits - 1, bits - 1, bits - 2, bits / 2, below(bits)});
    const u64 near = (u64{1} << exponent) + below(3) - 1;
    return static_cast<T>(below(3) == 0 ? -near : near);
  }
  double real() {
    if (!is_wild_ || below(2) == 0)
      return pick({0.25, 0.5, 0.999999, 1.0, 1.5, 2.0, 3.7, 10.0});
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return pick({0.0, -0.0, -0.5, -1.0, 1e-30, 1e7, 0x1p31, -0x1p31, 0x1p32, 0x1p63, infinity,
                 -infinity, std::nan("")});
  }

  u64 state_ = 0;
  bool is_wild_ = false;
};

void print(const Kernel &kernel, Trial trial, const oracle::Run &run) {
  const char *const faults[] = {"clean", "contract", "bounds", "division", "race", "divergence"};
  if (run.fault == Fault::endless)
    return;
  std::printf("%s|", kernel.name);
  trial.each_field([](const char *name, auto value) {
    if constexpr (std::is_floating_point_v<decltype(value)>)
      std::printf("%s=%.17g ", name, static_cast<double>(value));
    else if constexpr (std::is_signed_v<decltype(value)>)
      std::printf("%s=%ld ", name, static_cast<i64>(value));
    else
      std::printf("%s=%lu ", name, static_cast<u64>(value));
  });
  std::printf("|%s|%lu|%s%s%s\n", faults[static_cast<int>(run.fault)], run.checksum,
              run.overflowed ? " overflow" : "", run.unspecified ? " unspecified" : "",
              run.depends_on_order ? " order" : "");
}

/// Tries tensors that just fit, and then each extent one too short. A kernel may look at its
/// extents, so the oracle runs each of these too.
void try_tight_tensors(const Kernel &kernel, Trial trial, const oracle::Run &roomy) {
  for (int tensor = 0; tensor < tensor_count; ++tensor) {
    trial.extents[tensor].columns = roomy.touched[tensor].columns;
    if (capacities[tensor].rows > 1)
      trial.extents[tensor].rows = roomy.touched[tensor].rows;
  }
  print(kernel, trial, oracle::run(kernel, trial));
  const auto shorten = [&](i64 &extent) {
    if (extent == 0)
      return;
    --extent;
    print(kernel, trial, oracle::run(kernel, trial));
    ++extent;
  };
  for (int tensor = 0; tensor < sink; ++tensor) {
    shorten(trial.extents[tensor].columns);
    if (capacities[tensor].rows > 1)
      shorten(trial.extents[tensor].rows);
  }
}

void try_kernel(const Kernel &kernel) {
  Chooser chooser(kernel.name);
  std::map<std::tuple<Fault, bool, bool, bool>, int> counts;
  int clean = 0;
  for (int candidate = 0; candidate < candidate_count; ++candidate) {
    const bool is_wild = candidate % 3 != 0;
    const Trial trial = chooser.trial(is_wild);
    const oracle::Run run = oracle::run(kernel, trial);
    const int count = ++counts[{run.fault, run.overflowed, run.unspecified, is_wild}];
    const bool is_clean = run.fault == Fault::none && !run.unspecified;
    if (is_clean && count <= most_of_other_kinds && ++clean <= most_clean)
      try_tight_tensors(kernel, trial, run);
    else if (count <= most_of_other_kinds || (is_wild && count <= 2 * most_of_other_kinds))
      print(kernel, trial, run);
  }
}

} // namespace

int main() {
  for (const Kernel *kernel = kernels; kernel->name; ++kernel)
    try_kernel(*kernel);
}
