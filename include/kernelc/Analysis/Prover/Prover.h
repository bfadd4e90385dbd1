// Proves that a kernel has no data race and no divergent collective, and finds the earliest time at
// which each of its checks can be made. docs/proofs.md describes the method.
#pragma once

#include "kernelc/Analysis/Prover/IntegerModel.h"
#include "kernelc/Analysis/Prover/Policy.h"
#include "kernelc/Analysis/Prover/Term.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace kernelc::prover {

/// Where a check is made, from best to worst.
enum class Placement : uint8_t { Proved, Launch, Kernel };

/// A launch must be refused unless this holds.
struct LaunchCondition {
  /// The requirement, the check, or the operation that must not overflow.
  mlir::Operation *op;
  Term holds;
  SmallVector<Term, 2> report;
};

/// What the proof took the compiled code to do. Only rewriting the kernel makes it so.
struct Bindings {
  /// Loops whose exit was used, and which therefore may not be deleted.
  llvm::SetVector<mlir::Operation *> keptLoops;
  /// Float sums that all threads must round alike.
  llvm::SetVector<mlir::Operation *> unfused;
  /// Float steps of a butterfly, which must give the same bits for both orders of their operands.
  llvm::SetVector<mlir::Operation *> symmetric;
  /// The collectives for runs of lanes that all the runs of a warp reach together.
  llvm::SetVector<mlir::Operation *> together;
};

/// A fact about data that a proof has used.
struct Fact {
  enum class Kind : uint8_t {
    /// No two runs of an atomic addition get overlapping ranges from one counter.
    DistinctTickets,
    /// The same, of a counter that is reset too late for a ticket to come up twice.
    DistinctTicketsDespiteResets,
    /// The sums over a group's first threads rise with their number.
    RisingSums,
    /// No two updates of one cell find a value that the first of them has replaced for good.
    OneWinner,
    /// What the host has checked of a slice.
    RisingOffsets,
    DistinctIndices,
  };

  /// What it says, and what makes it true.
  llvm::StringRef describe() const;
  bool operator==(const Fact &) const = default;

  Kind kind;
  mlir::Operation *op;
};

/// What the proof believed of a value, at one of the times when it was traced.
struct Definition {
  mlir::Value value;
  /// Null for poison.
  Term term;
  Interval range;
};

/// That `op` counts the bits of `lanes` from `low` up to `high`, or compares that count with 0.
struct LaneCount {
  mlir::Operation *op;
  mlir::Value lanes;
  Term low, high;
};

struct Proof {
  std::unique_ptr<Terms> terms;
  IntegerModel integers;
  /// The kernel's requirements as the proof read them. The launch evaluates these too, so that they
  /// are true whatever the reading.
  std::vector<LaunchCondition> requirements;
  /// Each `simt.check` that can run, and each operation whose overflow the proof ruled out.
  llvm::MapVector<mlir::Operation *, Placement> placements;
  std::vector<LaunchCondition> launchConditions;
  /// A hint: these seem to hold throughout their loop if they hold in its first and last iteration.
  llvm::DenseSet<mlir::Operation *> convex;
  /// The operations that stay in range with no check in the kernel.
  llvm::DenseSet<mlir::Operation *> inRange;
  Bindings bindings;
  std::vector<Fact> facts;
  std::vector<LaneCount> laneCounts;
  /// The atomic stores that it took to race with nothing, as plain ones must.
  llvm::DenseSet<mlir::Operation *> settled;
  /// The size of a `Level::Group`.
  int groupLanes = 0;
  /// Empty unless the policy asks for them.
  std::vector<Definition> definitions;
};

/// Something that a verdict rests on, and that neither a proof nor a check makes true.
struct Assumption {
  enum class Kind : uint8_t {
    WholeWarps,
    NamedLanesTakePart,
    CounterStartsAtZero,
    LastBlockNeedsNoFence,
    LanesRoundAlike,
    AbsentLanesGoUnused,
    StridesKeepRowsApart
  };

  llvm::StringRef describe() const;
  bool operator==(const Assumption &) const = default;

  Kind kind;
  /// Null if it concerns the whole kernel.
  mlir::Operation *op;
};

struct Verdict {
  /// Nothing if the kernel has a bug or a doubt. Its checks are placed only if they are enforced.
  std::optional<Proof> proof;
  /// Empty if checks are enforced.
  std::vector<Assumption> assumptions;
  /// False if the requirements contradict each other.
  bool hasLaunch = true;
};

/// Emits an error for each bug that it finds, and for each property that it cannot prove.
Verdict prove(simt::KernelOp kernel, const Policy &policy);

/// Those of `candidates` that cannot fail after the checks that precede them. The kernel must
/// have been proved under `integers`, but may have gained checks since.
llvm::DenseSet<mlir::Operation *> findImpliedChecks(simt::KernelOp kernel, const Policy &policy,
                                                    const IntegerModel &integers, Budget &budget,
                                                    ArrayRef<mlir::Operation *> candidates);

} // namespace kernelc::prover
