// An integer as a sum of terms, for deciding what is worth doing. It ignores wrapping, so it must
// never decide what is legal.
#pragma once

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

#include <optional>

namespace kernelc {

class LinearForm {
public:
  explicit LinearForm(mlir::Value value) { add(value, 1); }

  /// Adds `factor` times `value`.
  void add(mlir::Value value, uint64_t factor, unsigned depth = 0);

  /// This form minus `other`, if that is a constant.
  std::optional<int64_t> getDistance(const LinearForm &other) const;

private:
  llvm::SmallDenseMap<mlir::Value, uint64_t> terms;
  uint64_t constant = 0;
};

} // namespace kernelc
