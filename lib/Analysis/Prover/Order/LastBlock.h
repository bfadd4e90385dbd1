// In many CUDA kernels each block fences and then counts itself, and the one that comes last goes
// on to use what the others have left.
#pragma once

#include "Order/Order.h"

namespace kernelc::prover {

/// A counter that each block raises by 1 at most once. If it starts at 0, the block that draws one
/// less than the number of blocks has come after all the others.
class LastBlock final : public OrderRule {
public:
  /// Null unless `access` raises such a counter.
  static std::unique_ptr<OrderRule> recognise(Inquiry &inquiry, const Access &access);

  /// One access is in the last block, and the other is released or there too.
  Term orders(Distance distance, Occurrence first, Occurrence second,
              MoveToSecond inSecond) const override;
  bool treatsAlike(const Access &a, const Access &b) const override {
    return isReleased(a) == isReleased(b);
  }
  std::optional<Assumption> getAssumption() const override {
    return Assumption{Assumption::Kind::CounterStartsAtZero, draw->op};
  }

private:
  LastBlock(Inquiry &inquiry, const Access &draw);
  bool isOnlyWriter() const;
  /// Under which condition `access` is sure to be over, for the whole device, when its block draws.
  Term isReleased(const Access &access) const;
  /// That a draw which `premises` depend on is the last one.
  Term isLast(Term premises) const;

  Inquiry *inquiry;
  const Access *draw;
  Term lastNumber;
  /// The latest ones that come before the draw whichever way it is reached. May be null.
  mlir::Operation *fence = nullptr, *barrier = nullptr, *barrierBeforeFence = nullptr;
};

} // namespace kernelc::prover
