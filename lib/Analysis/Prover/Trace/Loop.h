// A loop's body is traced once, for an arbitrary iteration, with guesses about the carried values
// that become steps of an induction. Loops that halve, double or shift are unrolled instead.
#pragma once

#include "Search/ClosedForms.h"
#include "Trace/Tracer.h"

namespace kernelc::prover {

class Loop {
public:
  /// Enough to halve any 64-bit integer to 0.
  static constexpr unsigned maxUnrolledIterations = 66;

  Loop(Tracer &tracer, mlir::Operation *op);
  void run();

private:
  struct Carried {
    mlir::Value argument;
    /// Null for the counter of an `scf.for`.
    mlir::Value yielded;
  };

  /// What is taken to hold of a carried value at the start of iteration `counter`.
  struct Hypothesis {
    Term value;
    /// Whether `value` is a closed form. Otherwise it is an unknown, of which `bound` may say more.
    bool isForm = false;
    Term bound = nullptr;
  };

  /// One arbitrary iteration.
  struct Pass {
    Term test = nullptr;
    SmallVector<Term> results, next;
    PhasesByReach testPhases, endPhases;
    Path atTest;
    Step *reached = nullptr;
    bool testIsDead = false;
  };

  /// Undoes all tracing since its construction, on request.
  class Checkpoint {
  public:
    explicit Checkpoint(Tracer &tracer);
    void restore();

    Tracer &tracer;
    Tracer::State state;
    SmallVector<Tracer::Broadcast> broadcasts;
    size_t accesses, forks, obligations, inductionSteps, ranges, definitions, requirements,
        collectives, fences, laneCounts;
  };

  // Trace/Loops.cpp
  Term runTest(ArrayRef<Term> values, SmallVector<Term> &results);
  SmallVector<Term> runBody(ArrayRef<Term> values);
  Pass runOnce(ArrayRef<Hypothesis> hypotheses);
  /// Runs the body on plain variables, to guess `forms`, and leaves no trace.
  void probe();
  bool unroll(bool mayEnd);
  void summarize();
  void resolvePhases(Pass &pass, size_t firstAccess);
  void leave(const Pass &pass, ArrayRef<Hypothesis> hypotheses, size_t firstCollective);
  void defineResults(ArrayRef<Term> results);

  // Trace/Induction.cpp
  Guess nameGuess(size_t number, bool isForm) const;
  void requireStep(Guess guess, const Path &path, Term condition);
  Hypothesis makeHypothesis(size_t number, Level level);
  void requireCarried(ArrayRef<Hypothesis> hypotheses, ArrayRef<Term> values, Term iteration);
  Term guessPassed(Term test, const Path &atTest, bool isBeforeTest, bool &isExact);
  Term guessTripCount(Term test);

  // Search/LoopProbe.cpp
  void estimateResults();
  bool wantsUnrolling() const;
  /// Whether a test that is not constant looks as if it ends the loop within the unrolled
  /// iterations.
  bool runsOutOfBits() const;

  Tracer &tracer;
  Terms &terms;
  mlir::Operation *op;
  mlir::scf::ForOp counted;
  mlir::scf::WhileOp general;
  Term counter;
  SmallVector<Carried> carried;
  SmallVector<Recurrence> recurrences;
  SmallVector<Term> forms;
  Term probedTest = nullptr;
  SmallVector<Term> probedResults;
  /// A stand-in for whichever barrier precedes an iteration.
  unsigned headBarrier = 0;
  std::array<bool, allReaches.size()> hasBarriers{};
};

} // namespace kernelc::prover
