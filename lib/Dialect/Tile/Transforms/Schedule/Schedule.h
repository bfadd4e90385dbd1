// An order for one block's work, in which products run under the rest.
#pragma once

#include "Graph.h"

namespace kernelc::tile {

/// What the search enumerates. All else follows from it.
struct Strategy {
  /// The order in which the products start.
  llvm::SmallVector<unsigned> order = {};
  /// The nodes that run one iteration late, beside the others of the next.
  llvm::BitVector late;
  /// Whether products may stay in flight across iterations. Not together with late nodes.
  bool carries = false;
  /// Whether a late product's left operand is finished only after the product before it, and so can
  /// take the same registers.
  bool reusesOperands = true;
  /// How many registers may go to work that is brought forward, to fill a wait.
  int64_t spareRegisters = 4;
};

/// A product in flight.
struct Flight {
  unsigned product;
  /// Whether the previous iteration started it.
  bool isCarried = false;

  bool operator==(const Flight &) const = default;
};

/// Runs a node, or else waits for some products.
struct Step {
  std::optional<unsigned> node = {};
  /// The products that a wait finishes, oldest first, and how many then remain.
  llvm::SmallVector<Flight, 2> finished = {};
  unsigned pending = 0;
};

struct Schedule {
  llvm::SmallVector<Step> steps;
  llvm::BitVector late;
  /// The products that are in flight at the end of an iteration.
  llvm::SmallVector<unsigned> carried;
  /// The most registers that tiles take.
  int64_t registers = 0;
  double cycles = 0;
};

/// Orders the steps by list scheduling. Fails if the products in flight never settle into a cycle.
mlir::FailureOr<Schedule> followStrategy(const Graph &graph, const Strategy &strategy);

/// When things happen, counted in steps. An iteration's late steps come a whole round later.
class Timeline {
public:
  Timeline(const Graph &graph, const Schedule &schedule);

  int64_t getRound() const { return round; }
  int64_t getStart(unsigned node) const { return starts[node]; }
  /// When the node is done with its operands. For a product, that is the wait for it.
  int64_t getEnd(unsigned node) const { return ends[node]; }

private:
  int64_t round;
  llvm::SmallVector<int64_t> starts, ends;
};

/// Fills in the schedule's registers and cycles, for so many warps on each scheduler.
void evaluate(const Graph &graph, Schedule &schedule, double warps, double blocks);

/// The fastest schedule whose tiles fit in `registers`, or else the one that needs the fewest.
Schedule findSchedule(const Graph &graph, int64_t registers, int64_t threads);

/// An op of the rewritten block.
struct Line {
  mlir::Operation *op;
  bool isLate = false;
};
/// For each step, the ops that do it.
using Program = llvm::SmallVector<llvm::SmallVector<Line, 1>>;

/// Replaces the block's fetched loads by the ops on channels. Gives the channels of which a slot is
/// held at the end of an iteration, for a product that is still in flight.
llvm::SmallVector<ChannelOp> addChannels(const Graph &graph, const Schedule &schedule,
                                         Program &program);

/// Writes the schedule into the IR.
void rewrite(const Graph &graph, const Schedule &schedule);

} // namespace kernelc::tile
