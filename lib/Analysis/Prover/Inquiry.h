// Questions about two threads of one launch.
#pragma once

#include "Solver.h"
#include "Trace.h"

#include "llvm/ADT/SetVector.h"

namespace kernelc::prover {

class Inquiry {
public:
  Inquiry(simt::KernelOp kernel, Terms &terms, Launch &launch, Solver &solver, const Trace &trace)
      : kernel(kernel), terms(terms), launch(launch), solver(solver), trace(trace) {}

  struct Finding {
    Answer answer;
    /// If it is possible, a formula of which any solution shows that.
    Term formula = nullptr;
  };

  /// A quick attempt at proof.
  bool isImpossible(Term formula) { return solver.isImpossible(complete(formula)); }
  /// The same attempt, for a solution.
  bool isPlainlyPossible(Term formula) { return solver.isPlainlyPossible(complete(formula)); }
  /// Tries all means. `checks` gives the checks that the threads have passed.
  Finding settle(Term formula, llvm::function_ref<Term()> checks);

  /// "thread 3" or "thread (3, 1)", for the first thread or the second.
  std::string describeThread(Witness &witness, bool isSecond, bool withBlock);
  /// The arguments, the launch's shape and the data that `formula` mentions.
  std::string describeLaunch(Witness &witness, Term formula);

  simt::KernelOp kernel;
  Terms &terms;
  Launch &launch;
  Solver &solver;
  const Trace &trace;
  /// The further operations that the proofs so far took not to overflow.
  llvm::SetVector<mlir::Operation *> ruledOut;
  /// From this access on, fences may order what no barrier does.
  const Access *firstPoll = nullptr;

private:
  Finding settleAtOnce(Term formula, llvm::function_ref<Term()> checks);
  Term complete(Term formula, ArrayRef<mlir::Operation *> alsoRuledOut = {});
  Term limitToSmallLaunches(Term formula);
};

/// `formula`, with what is known of the tickets in it.
Term addTicketFacts(Terms &terms, const Launch &launch, const Trace &trace, Term formula);

mlir::LogicalResult proveConvergence(Inquiry &inquiry);

} // namespace kernelc::prover
