// Which tiles a form fetches ahead of their use.
#pragma once

#include "../Steps.h"

namespace kernelc::tile {

/// Puts a copy of `original` before it, as a form of the kernel named `general`.
simt::KernelOp copyAsForm(simt::KernelOp original, llvm::StringRef general, Form kind);

/// A large operand of a product in a loop that the loop has to wait for.
struct Stall {
  mlir::Location place;
  std::string message;
};

struct FetchReport {
  /// Whether an operand of a product is fetched, and whether one in a loop is.
  bool hasFactors = false, hasFactorsInLoop = false;
  /// Whether a large tile that is no such operand is.
  bool hasExtras = false;
  llvm::SmallVector<Stall> stalls;
};

/// Gives a `fetcher` to each load and gather that the loaders of a form with TMA can take over.
FetchReport markForLoaders(simt::KernelOp form, bool withExtras);

} // namespace kernelc::tile
