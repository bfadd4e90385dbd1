// One run of a kernel on symbols, under one model of its integers.
#pragma once

#include "Core/Inquiry.h"

namespace kernelc::prover {

struct Attempt {
  /// Assumes the contract and traces the kernel, until all the guesses about its loops are proved.
  /// Adds those that were not to `rejected`. The result may be incomplete if its budget is spent.
  static std::unique_ptr<Attempt> create(simt::KernelOp kernel, const Policy &policy,
                                         const IntegerModel &integers, Guesses &rejected,
                                         Budget budget);

  Attempt(simt::KernelOp kernel, const Policy &policy, const IntegerModel &integers, Budget budget);

  std::unique_ptr<Terms> store;
  Terms &terms;
  Launch launch;
  Solver solver;
  Trace trace;
  Inquiry inquiry;
  /// As they were read, and the parts of them that the proof assumes.
  std::vector<LaunchCondition> requirements, assumed;
  /// If set, the requirements were not assumed, and nothing was traced.
  bool isContradictory = false;

private:
  bool run(Guesses &rejected);
  bool proveGuesses(const Trace &traced, Guesses &rejected);
  void assumeRequirements();
};

} // namespace kernelc::prover
