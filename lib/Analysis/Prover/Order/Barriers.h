// The rule of barriers: two accesses are ordered unless they follow the same barrier in the same
// iteration. It holds once all the threads concerned are known to pass the same barriers.
#pragma once

#include "kernelc/Analysis/Prover/Term.h"

#include <array>

namespace kernelc::prover {

/// A barrier that may be the last one that the thread has passed. Invariant: whenever a thread is
/// at a place, some phase of that place has a true condition and names its last barrier.
struct Phase {
  unsigned barrier;
  /// Values of that barrier's counters.
  SmallVector<Term, 2> iteration;
  Term condition;

  bool operator==(const Phase &) const = default;
};
using Phases = SmallVector<Phase, 1>;

/// The pairs of threads that a barrier may order: those in different warps of a block, the lanes of
/// a warp, those in different clusters, those in different warps of a tile, and those in different
/// blocks of a cluster.
enum Reach : uint8_t { InBlock, InWarp, InGrid, InTile, InCluster };
inline constexpr std::array<Reach, 5> allReaches{InBlock, InWarp, InGrid, InTile, InCluster};
using PhasesByReach = std::array<Phases, allReaches.size()>;

/// The threads that must execute a collective together. For a tile or a cluster, that is a warp or
/// a block, and more.
Level getGroup(mlir::Operation *collective);
/// The same, but for a cluster the whole launch: what agrees at this level cannot part its threads.
Level getWidestGroup(mlir::Operation *collective);
/// The threads that agree on which barriers of this reach they pass.
Level getGroup(Reach reach);
/// Whether `op` is a barrier for such pairs.
bool orders(mlir::Operation *op, Reach reach);

/// Adds the phases of `from`, as they apply where `condition` holds.
void mergePhases(Terms &terms, Phases &into, const Phases &from, Term condition);
Phases substitute(Terms &terms, Phases phases, const Substitution &substitution);

/// The phases at the start of iteration `counter` of a loop, from those before the loop and those
/// at the end of its body, in which `standIn` stands for the result. `makeLast` gives an unknown
/// for the latest iteration that has passed a barrier.
Phases findHeadPhases(Terms &terms, const Phases &before, const Phases &atEnd, unsigned standIn,
                      Term counter, llvm::function_ref<Term()> makeLast);
void replaceStandIn(Terms &terms, Phases &phases, unsigned standIn, const Phases &head);

} // namespace kernelc::prover
