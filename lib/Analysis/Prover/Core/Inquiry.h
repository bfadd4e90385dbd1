// Questions about two threads of one launch.
#pragma once

#include "Facts/FactStore.h"
#include "Logic/Solver.h"

namespace kernelc::prover {

class Inquiry {
public:
  Inquiry(simt::KernelOp kernel, Terms &terms, Launch &launch, const IntegerModel &integers,
          Solver &solver, const Trace &trace)
      : kernel(kernel), policy(launch.policy), terms(terms), launch(launch), integers(integers),
        solver(solver), trace(trace), facts(terms, launch, trace) {}

  /// A quick attempt at proof.
  bool isImpossible(Term formula);
  /// The same without the host's arithmetic, and with a share of work that earlier questions cannot
  /// have spent.
  bool isImpossibleInAnyLaunch(Term formula);
  /// The same attempt, for a solution.
  bool isPlainlyPossible(Term formula) { return solver.isPlainlyPossible(complete(formula)); }
  /// Tries all means. `checks` gives the checks that the threads have passed.
  Finding settle(Term formula, llvm::function_ref<Term()> checks);
  void assume(Assumption assumption);
  /// Puts a variable for each long computation on data, of which mostly only the result matters.
  /// Each solution of `formula` gives one of the new formula.
  Term nameComputedData(Term formula);

  simt::KernelOp kernel;
  const Policy &policy;
  Terms &terms;
  Launch &launch;
  const IntegerModel &integers;
  Solver &solver;
  const Trace &trace;
  FactStore facts;
  std::vector<Assumption> assumptions;
  /// Further operations that the search would like to rule out. Once there is one, answers suppose
  /// that these do not overflow, and prove nothing: the kernel must be traced again.
  llvm::SetVector<mlir::Operation *> excused;

private:
  Term complete(Term formula);

  llvm::DenseMap<Term, Term> names;
};

} // namespace kernelc::prover
