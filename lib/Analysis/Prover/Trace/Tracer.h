// Runs a kernel on symbols.
#pragma once

#include "Trace/Trace.h"

namespace kernelc::prover {

class Loop;

/// An integer is a term within the range of its type, read as the model says; an `i1` is a
/// condition; any other value is an opaque number. A null term is poison.
class Tracer {
public:
  Tracer(Terms &terms, Launch &launch, const IntegerModel &integers, const Guesses &rejected,
         const DependenceClosure &relevant, bool isContract, Trace &trace)
      : terms(terms), launch(launch), policy(launch.policy), integers(integers), rejected(rejected),
        relevant(relevant), isContract(isContract), trace(trace) {}

  void run(simt::KernelOp kernel);

private:
  friend class Loop;

  /// A store that a later load by another thread may be known to see.
  struct Broadcast {
    simt::StoreOp store;
    SmallVector<Term, 3> address;
    Term value;
    const Step *guards;
    bool precedesBarrier = false;
  };

  struct Sums {
    const Symbol *function;
    /// The operands before the number of threads that are summed.
    SmallVector<Term> group;
    /// This thread's place in the group, and the group's size.
    Term position, size;
  };
  /// The bits of a vote or a match from lane `low` up to `high`.
  struct LaneSet {
    mlir::Value source;
    Sums counts;
    Term isMember, key;
    Term low, high;
    bool isShifted = false;
  };
  struct State {
    Path path;
    PhasesByReach phases;
    /// No thread gets here.
    bool isDead = false;
  };

  // Tracer.cpp
  void traceBlock(mlir::Block &block);
  void traceOp(mlir::Operation *op);
  void traceBranch(mlir::scf::IfOp branch);
  void traceCheck(simt::CheckOp check);
  void addGuard(Term condition, mlir::Operation *op, bool isExact = true);
  void addInvariant(Term condition, const Symbol *subject);
  void addObligation(mlir::Operation *op, Term condition, ArrayRef<Term> report = {});
  /// Records a fork for each kind of collective met since `firstCollective`.
  void addForks(mlir::Operation *op, const Path &path, Term condition, size_t firstCollective,
                size_t nextCollective);

  // Collectives.cpp
  void traceCollective(mlir::Operation *op);
  void traceBarrier(mlir::Operation *op, Term members);
  Term traceBarrierCount(simt::BarrierCountOp op);
  Term traceReduction(simt::ReduceOp op);
  /// What tells apart the runs of lanes that execute `collective`, beside their warp.
  SmallVector<Term, 1> getRun(mlir::Operation *collective);
  Term traceShuffle(simt::ShuffleOp op);
  void traceButterfly(mlir::Operation *op);

  // Lanes.cpp
  /// Fills in `members` and `isStray`.
  void traceMembers(Collective &collective);
  Term traceBallot(simt::BallotOp op, Term members);

  // Sums.cpp
  /// The sums of `value` over the first threads of each run of `lanes` lanes, or for 0 of the
  /// block. With a `key`, over those that have the same key. `areRunsAlike` says that each run of a
  /// block has the same values.
  Sums getSums(mlir::Operation *op, Term value, unsigned lanes, const Interval &range,
               Term key = nullptr, bool areRunsAlike = false);
  Term getSum(const Sums &sums, Term end);
  /// The range of the sums that are known neither to fall nor to overflow.
  static Interval getNaturalRange() { return {Number(0), powerOfTwo(62)}; }
  /// For values from 0 to `most`, whose sums cannot overflow.
  void describeSums(const Sums &sums, Term value, const Number &most);
  void tracePrefixSum(simt::PrefixSumOp op);
  Term traceMatch(simt::MatchOp op);
  /// Notes that `op` gives a bit for each lane that `isMember`, or that has this `key`.
  void defineLaneSet(mlir::Operation *op, Term bits, Term isMember, Term key);
  std::optional<LaneSet> narrowLaneSet(mlir::Operation *op);
  /// Follows a mask of lanes through `op`, which has been traced.
  void traceLaneSet(mlir::Operation *op);

  // Scrambles.cpp
  bool traceScramble(mlir::Operation *op);

  // Values.cpp
  /// A number, if the requirements leave a launch's input only one value.
  Term pin(Term input);
  Term get(mlir::Value value);
  /// Never poison.
  Term read(mlir::Value value, bool isSigned);
  Term read(mlir::Value value) { return read(value, integers.isSigned(value)); }
  /// `from`, as the value of `to`.
  Term pass(mlir::Value from, mlir::Value to);
  void define(mlir::Value value, Term term, bool isSigned);
  void define(mlir::Value value, Term term) { define(value, term, integers.isSigned(value)); }
  /// Replaces what `value` has just been defined as.
  void redefine(mlir::Value value, Term term);
  Term convert(Term term, mlir::Type type, bool fromSigned, bool toSigned);
  Interval getTypeRange(mlir::Value value) const;
  /// A new function of the threads' ids at `level`, of the iteration, and of `operands`.
  Term makeUnknown(Symbol::Role role, const std::string &name, const Interval &range, Level level,
                   ArrayRef<Term> operands = {});
  Term makeUnknown(mlir::Value value, Symbol::Role role, Level level);
  Term asValue(Term number, mlir::Type type);
  Term asNumber(Term value);
  void traceOpaque(mlir::Operation *op, std::optional<Interval> range = std::nullopt);
  bool traceInteger(mlir::Operation *op);
  bool traceBoolean(mlir::Operation *op);
  bool traceIntrinsic(mlir::Operation *op);
  void tracePopulation(mlir::Operation *op, Term bits);
  Term traceComparison(mlir::arith::CmpIOp compare);
  Term readShiftFactor(mlir::Operation *shift);
  void traceRing(mlir::Operation *op);
  void traceFreeze(mlir::Operation *op);
  bool wrapsInOrdinaryLaunch(mlir::Operation *op, Term ideal);
  void defineWrapping(mlir::Operation *op, Term ideal, const Interval &range);
  /// A condition that says nothing, but would be `holds` if `op` were ruled out to overflow.
  Term supposeUnlessOverflow(mlir::Operation *op, Term holds);

  // Memory.cpp
  void traceAccess(simt::AccessOpInterface access);
  Term traceCheckedLoad(simt::SliceOp slice, mlir::Value result, Term index);
  Term traceConstantLoad(simt::LoadOp load, ArrayRef<Term> address);
  SmallVector<Term> getWritingCounters(mlir::Value buffer,
                                       llvm::function_ref<bool(mlir::Operation *)> writes) const;
  Term traceLoad(simt::AccessOpInterface load, ArrayRef<Term> address);

  void noteWrite(simt::AccessOpInterface access, ArrayRef<Term> address);
  /// Forgets what was in the buffers that `loop` writes.
  void crossLoopBoundary(mlir::Operation *loop);

  // Atomics.cpp
  bool isSteady(mlir::Value buffer) const {
    return !rejected.contains({buffer.getAsOpaquePointer(), GuessedSteady});
  }
  bool isSettled(simt::AccessOpInterface op);
  bool startsEpoch(mlir::Operation *op);
  /// For the latest access.
  Term traceDraw(Symbol::Role role, const std::string &name);
  Term traceTicket(simt::AtomicUpdateOp update);
  Term traceAtomic(simt::AccessOpInterface op);
  void traceHeldBit(mlir::Operation *op);

  // Loops.cpp
  void traceLoop(mlir::Operation *op);

  Terms &terms;
  Launch &launch;
  const Policy &policy;
  const IntegerModel &integers;
  const Guesses &rejected;
  const DependenceClosure &relevant;
  /// Only requirements are traced, with the exact arithmetic of the launch.
  const bool isContract;
  Trace &trace;

  llvm::DenseMap<mlir::Value, Term> values;
  State state;
  /// The loops around the present place that are not unrolled, outermost first.
  SmallVector<Term, 2> counters;
  SmallVector<mlir::Operation *> countedLoops;
  mlir::Operation *innermostLoop = nullptr;
  Progress progress;
  /// By the value, the innermost counter, the lanes and the range's size in bits.
  llvm::DenseMap<std::tuple<Term, Term, unsigned, unsigned>, const Symbol *> sumFunctions;
  llvm::DenseMap<mlir::Value, LaneSet> laneSets;
  llvm::DenseMap<std::tuple<mlir::OperationName, mlir::Type, Term>, const Symbol *>
      scrambleFunctions;
  bool hasBarriers = false, hasPrefixSums = false;
  SmallVector<Broadcast> broadcasts;
  /// By buffer and type, what loads have seen since the last write, and whether that is signed.
  llvm::DenseMap<mlir::Value, llvm::SmallDenseMap<mlir::Type, std::pair<const Symbol *, bool>>>
      versions;
  /// Changes whenever a plain store may have reset a counter in a buffer.
  llvm::DenseMap<mlir::Value, unsigned> epochs;

  /// Lanes that differ only in these bits agree on the term.
  llvm::DenseMap<Term, unsigned> ignoredLaneBits;
  /// For each vote of a whole warp, when a lane gets there and votes yes.
  llvm::DenseMap<Term, Term> ballots;
  /// The values of one thread in a modest launch.
  Valuation ordinary;
  /// A variable that is free to be 1.
  Term vacuous = nullptr;

  /// Set while a loop's body is run only to see how it changes the carried values. Those are
  /// then plain variables, so no term can be moved to another thread.
  bool isProbing = false;
  /// How far the threads were last seen to agree on each carried value of the present loop nest.
  llvm::DenseMap<mlir::Value, Level> carriedLevels;
  llvm::DenseSet<mlir::Operation *> tooLongToUnroll;
  uint64_t tracedOps = 0;
  /// While unrolling, the value of `tracedOps` at which to give up.
  std::optional<uint64_t> unrollLimit;
};

} // namespace kernelc::prover
