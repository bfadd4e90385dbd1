// What one symbolic thread does. A loop appears once, with a counter for the iteration.
#pragma once

#include "Order/Barriers.h"
#include "Trace/Launch.h"

#include "kernelc/Analysis/Dependence.h"
#include "kernelc/Analysis/Prover/Prover.h"

namespace kernelc::prover {

/// A link in a list of conditions, newest first.
struct Step {
  Term condition;
  const Step *previous;
  /// For a guard, the branch or loop.
  mlir::Operation *op = nullptr;
  /// For an invariant, the symbol that it describes, if it is about just one.
  const Symbol *subject = nullptr;
  /// False for a guard that may hold even though the thread does not get there.
  bool isExact = true;
};

/// All that is known to hold at one place.
struct Path {
  /// Decide whether a thread gets here.
  const Step *guards = nullptr;
  /// Describe loops and collectives, or were asserted.
  const Step *invariants = nullptr;
  /// Bounds and overflow checks that were passed.
  const Step *checks = nullptr;
};

/// The lanes that a warp collective names, or null for all.
mlir::Value getLaneMask(mlir::Operation *collective);

/// The operands of the latest `simt.copy_progress`. Null in a kernel without asynchronous copies.
struct CopyProgress {
  Term committed = nullptr, completed = nullptr;
};

/// Those of the latest `simt.ring_progress` for one ring. The first two are conditions.
struct RingProgress {
  int64_t stages;
  Term produces, consumes, acquired, committed, waited, released, drained;
};

struct Progress : CopyProgress {
  llvm::SmallDenseMap<int64_t, RingProgress, 1> rings;
};

struct Access {
  simt::AccessOpInterface op;
  /// The indices, then the offset.
  SmallVector<Term, 3> address;
  /// What it adds or stores, if that matters.
  Term operand = nullptr;
  bool operandIsNatural = false;
  Path path;
  SmallVector<Term, 2> counters;
  PhasesByReach phases;
  /// What an atomic gives, if that matters.
  Term result = nullptr;
  /// How that is read, and whether an obligation keeps it from overflowing in that sense.
  bool isSigned = false, isChecked = false;
  /// Rises through the trace, and so orders the events of one iteration.
  uint64_t position = 0;
  Progress progress = Progress();
  /// What a store or an exchange puts into its cell, if that matters.
  Term stored = nullptr;
  /// Whether it is an atomic load or store that is guessed to meet no write, as a plain one must.
  bool isSettled = false;
  /// Whether it is a store that can come between two atomics only where the program puts it.
  bool startsEpoch = false;
};

struct Collective {
  mlir::Operation *op;
  Path path;
  /// Whether this thread and `Launch::partner` both take part. Null if that is not known.
  Term members;
  /// Whether this thread runs it although its own mask leaves it out.
  Term isStray;
  SmallVector<Term, 2> counters;
  uint64_t position;
  Progress progress;
  /// Its number among `Trace::barriers`, or 0 if it is none.
  unsigned barrier = 0;
};

struct Fence {
  mlir::Operation *op;
  SmallVector<Term, 2> counters;
  uint64_t position;
};

/// How a loop that was not unrolled ends.
struct LoopEnd {
  Term test;
  /// The iteration in which `test` fails. Null if nothing depends on that.
  Term trips = nullptr;
  /// Whether that was taken to be the same for threads that might disagree on `test`.
  bool isTakenAsUniform = false;
};

/// A branch or loop around a collective, at which the block or the warp must stay together.
struct Fork {
  mlir::Operation *op;
  Path path;
  Term condition;
  mlir::Operation *collective;
  /// For a branch, the way on to the collective.
  Path inside;
  /// Whether `Launch::partner` must take part.
  Term members;
  SmallVector<Term, 2> counters;
  /// The first of `Trace::collectives` that a thread may reach which goes the other way.
  size_t nextCollective;
};

/// One execution of a `simt.check`, or of an operation that must not overflow.
struct Obligation {
  mlir::Operation *op;
  Term condition;
  Path path;
  SmallVector<Term, 2> report;
  /// The innermost loop around it, unless that was unrolled.
  Term counter = nullptr;
};

/// The function that an atomic gives. Its operands are: whether it was run; the amount, or what a
/// compare-exchange expects; `cellSize` terms that start with the address, and agree only for the
/// same cell between the same plain stores; and the thread's ids and iterations.
struct Draw {
  static constexpr unsigned cellStart = 2;

  /// An index into `accesses`.
  size_t access;
  unsigned epoch;
  unsigned cellSize;
  /// It is not what a `fetch_or` found, but is 0 just if that had none of the bits that it sets.
  bool isHeldBit = false;
};

/// A function that rises with one of its operands while the others stay, or that never repeats.
struct Sequence {
  Fact fact;
  unsigned operand;
  bool isDischarged = true;
};

/// Something that the search has guessed: a carried value or a loop, and what about it.
enum GuessKind : uint8_t {
  GuessedForm,
  GuessedBound,
  GuessedGuard,
  GuessedTripCount,
  GuessedUniformTrips,
  /// Of an atomic: see `Access::isSettled`.
  GuessedSettled,
  /// Of a buffer: only barriers order its accesses, so they take place in the order of the program.
  GuessedSteady
};
using Guess = std::pair<const void *, unsigned>;
using Guesses = llvm::DenseSet<Guess>;

/// The base or the step of the induction for a guess: `condition` must hold at the end of `path`.
struct InductionStep {
  Guess guess;
  Path path;
  Term condition;
};

struct Trace {
  std::vector<Access> accesses;
  std::vector<Collective> collectives;
  std::vector<Fork> forks;
  std::vector<Fence> fences;
  std::vector<LaneCount> laneCounts;
  /// Those of which `GuessedSteady` was used.
  llvm::DenseSet<mlir::Value> steadyBuffers;
  /// By counter.
  llvm::DenseMap<Term, LoopEnd> loopEnds;
  /// The last barriers that a thread passes before it exits, and what is known by then.
  PhasesByReach finalPhases;
  Path finalPath;
  std::vector<Obligation> obligations;
  std::vector<InductionStep> inductionSteps;
  /// Each as a condition that holds for the whole launch.
  std::vector<LaunchCondition> requirements;
  std::vector<Definition> definitions;
  /// Integer operations with the fact of whether they stayed in range; one entry for each time.
  std::vector<std::pair<mlir::Operation *, bool>> ranges;
  /// By barrier, the counters of the loops around it. Barrier 0 is the start of the kernel.
  std::vector<SmallVector<Term, 2>> barriers{{}};
  llvm::DenseMap<const Symbol *, Draw> draws;
  llvm::DenseMap<const Symbol *, Sequence> sequences;
  std::deque<Step> steps;
  Bindings bindings;
  bool hasWarpBarriers = false;
  /// The collectives of which it is not known which lanes they name.
  llvm::SetVector<mlir::Operation *> unknownMasks;
};

bool isWrite(mlir::Operation *op);

/// Whether `op` is an atomic update that leaves its cell as it was, as `atomicAdd(flag, 0)` does.
bool keepsValue(mlir::Operation *op);

/// What `op` puts into its cell if it changes it, for a store or an exchange; else null.
mlir::Value getStoredValue(mlir::Operation *op);

/// Looks through a freeze.
mlir::Value stripFreeze(mlir::Value value);

/// Whether two integers of `op`'s width have the same bits, however each is read.
Term haveSameBits(Terms &terms, simt::AccessOpInterface op, Term a, Term b);

/// `buffer`, and those that may be the very same view.
SmallVector<mlir::Value, 2> getAliases(mlir::Value buffer);

/// The first op whose effect the prover does not know.
mlir::Operation *findUnknownOp(simt::KernelOp kernel);

/// The values that decide where a kernel accesses memory, and whether it does.
DependenceClosure findRelevantValues(simt::KernelOp kernel, const Policy &policy);

/// Traces only the requirements, with the exact arithmetic of the launch.
Trace traceRequirements(simt::KernelOp kernel, Terms &terms, Launch &launch,
                        const IntegerModel &integers, const Guesses &rejected);
/// The trace is complete only if the budget lasts, and true only if its induction steps are.
Trace traceKernel(simt::KernelOp kernel, Terms &terms, Launch &launch, const IntegerModel &integers,
                  const Guesses &rejected);

/// The newest conditions of a list, back to `end`, oldest first.
SmallVector<Term> getConditions(const Step *list, size_t limit = SIZE_MAX,
                                const Step *end = nullptr);

/// The guards of `path`, and the invariants that bear on them or on `subjects`.
SmallVector<Term> getPremises(const Path &path, ArrayRef<Term> subjects);

} // namespace kernelc::prover
