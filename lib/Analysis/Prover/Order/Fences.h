// What the text of a kernel says about its fences and atomics.
#pragma once

#include "Order/Order.h"

namespace kernelc::prover {

/// In the order of the text. Neither may hold the other. False if either is null.
bool isBefore(mlir::Operation *a, mlir::Operation *b);

/// The ops that a thread has certainly run when it gets to `op`, latest first.
SmallVector<mlir::Operation *> getDominators(mlir::Operation *op);

/// Whether `op` is a fence or an atomic that has this effect on threads at `distance`.
bool releases(mlir::Operation *op, Distance distance);
bool acquires(mlir::Operation *op, Distance distance);

/// Whether `op` is atomic for threads at `distance`.
bool isAtomic(mlir::Operation *op, Distance distance);

/// The first fence that `accepts` and that every thread reaches once it has run `access`, or null.
mlir::Operation *findFenceAfter(mlir::Operation *access,
                                bool (*accepts)(mlir::Operation *, Distance),
                                Distance distance = Distance::OtherBlock);

/// One execution of an op.
struct Moment {
  uint64_t position;
  /// The counters of the loops around it, and their values.
  ArrayRef<Term> loops;
  SmallVector<Term, 2> iteration;

  /// Of an access, a collective or a fence.
  template <typename Event> static Moment of(const Event &event, Move move) {
    return {event.position, event.counters, llvm::map_to_vector<2>(event.counters, move)};
  }
};

/// For a thread that runs both.
Term isEarlier(Terms &terms, const Moment &a, const Moment &b);

/// Whether `op` is atomic or volatile, and so can pass a flag to another thread.
bool isStrong(mlir::Operation *op);

} // namespace kernelc::prover
