// The work that one kernel's verdict may take, in the term algebra and in Z3 together.
#pragma once

#include <algorithm>
#include <cstdint>

namespace kernelc::prover {

/// Counts work where it can, so that a verdict is the same on every machine. The unit is Z3's, and
/// takes about half a microsecond. Running out costs only precision: terms stay exact but are no
/// longer simplified, and questions go unanswered.
class Budget {
public:
  static constexpr int64_t unitsPerSecond = 2'000'000;

  explicit Budget(int64_t units) : left(units) {}

  void spend(int64_t units) { left -= units; }
  bool isSpent() const { return left <= reserve; }
  int64_t getAvailable() const { return std::max<int64_t>(left - reserve, 0); }

  /// While it lives, all but `units` of the budget is held back for later work.
  class Share {
  public:
    Share(Budget &budget, int64_t units) : budget(budget), outerReserve(budget.reserve) {
      budget.reserve = std::max(outerReserve, budget.left - units);
    }
    Share(const Share &) = delete;
    ~Share() { budget.reserve = outerReserve; }

  private:
    Budget &budget;
    int64_t outerReserve;
  };

private:
  int64_t left;
  int64_t reserve = 0;
};

} // namespace kernelc::prover
