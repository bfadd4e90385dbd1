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
  /// What an atomic update gives, if that matters.
  Term result = nullptr;
  /// How that is read, and whether an obligation keeps it from overflowing in that sense.
  bool isSigned = false, isChecked = false;
  /// Rises through the trace, and so orders the events of one iteration.
  uint64_t position = 0;
  CopyProgress copies = {};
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
  CopyProgress copies;
  /// Its number among `Trace::barriers`, or 0 if it is none.
  unsigned barrier = 0;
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

/// The operands of a ticket are: whether it was drawn, the amount, `cellSize` terms that agree only
/// for the same run of the same counter, and the rest.
struct Ticket {
  /// An index into `accesses`.
  size_t access;
  unsigned epoch;
  unsigned cellSize;
};

/// Something that the search has guessed: a carried value or a loop, and what about it.
enum GuessKind : uint8_t {
  GuessedForm,
  GuessedBound,
  GuessedGuard,
  GuessedTripCount,
  GuessedUniformTrips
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
  llvm::DenseMap<const Symbol *, Ticket> tickets;
  /// Counts of a ballot's low bits, with their ops. The operands are the ballot, how many bits are
  /// counted, and 1 if the next bit is known to be set.
  llvm::DenseMap<const Symbol *, mlir::Operation *> ranks;
  std::deque<Step> steps;
  Bindings bindings;
  bool hasWarpBarriers = false;
  /// The collectives of which it is not known which lanes they name.
  llvm::SetVector<mlir::Operation *> unknownMasks;
};

bool isWrite(mlir::Operation *op);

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
