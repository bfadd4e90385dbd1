// What one symbolic thread does. A loop appears once, with a counter for the iteration.
#pragma once

#include "Launch.h"
#include "Overflow.h"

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

/// A barrier that may be the last one that the thread has passed. Two threads run side by side only
/// while they agree on it, and on the iteration in which they passed it.
struct Phase {
  unsigned barrier;
  /// Values of that barrier's counters.
  SmallVector<Term, 2> iteration;
  Term condition;

  bool operator==(const Phase &) const = default;
};
using Phases = SmallVector<Phase, 1>;

/// The pairs of threads that a barrier may order: those in different warps of a block, the lanes of
/// a warp, those in different blocks, and those in different warps of a tile.
enum Reach : uint8_t { InBlock, InWarp, InGrid, InTile };
inline constexpr std::array<Reach, 4> allReaches{InBlock, InWarp, InGrid, InTile};
using PhasesByReach = std::array<Phases, allReaches.size()>;

/// The threads that must execute a collective together. For a tile, that is a warp and more.
Level getGroup(mlir::Operation *collective);
/// Whether `op` is a barrier for such pairs.
bool orders(mlir::Operation *op, Reach reach);
/// The lanes that a warp collective names, or null for all.
mlir::Value getLaneMask(mlir::Operation *collective);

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
  /// How that is read, and so at which number it overflows.
  bool isSigned = false;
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

struct Trace {
  std::vector<Access> accesses;
  std::vector<Fork> forks;
  std::vector<Obligation> obligations;
  /// Integer operations with the fact of whether they stayed in range; one entry for each time.
  std::vector<std::pair<mlir::Operation *, bool>> ranges;
  /// By barrier, the counters of the loops around it. Barrier 0 is the start of the kernel.
  std::vector<SmallVector<Term, 2>> barriers{{}};
  llvm::DenseMap<const Symbol *, Ticket> tickets;
  std::deque<Step> steps;
  Bindings bindings;
  bool hasWarpBarriers = false;
  /// The collectives of which it is not known which lanes they name.
  llvm::SetVector<mlir::Operation *> unknownMasks;
};

bool isWrite(mlir::Operation *op);

/// The first op whose effect the prover does not know.
mlir::Operation *findUnknownOp(simt::KernelOp kernel);

/// Each requirement, as a condition that holds for the whole launch.
SmallVector<std::pair<simt::RequireOp, Term>> traceRequirements(simt::KernelOp kernel, Terms &terms,
                                                                Launch &launch,
                                                                const OverflowPolicy &policy);

void traceKernel(simt::KernelOp kernel, Terms &terms, Launch &launch, const OverflowPolicy &policy,
                 Trace &trace);

/// The conditions of a list, oldest first.
SmallVector<Term> getConditions(const Step *list, size_t limit = SIZE_MAX);

/// The guards of `path`, and the invariants that bear on them or on `subjects`.
SmallVector<Term> getPremises(const Path &path, ArrayRef<Term> subjects);

} // namespace kernelc::prover
