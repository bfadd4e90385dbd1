find_path(KERNELC_Z3_INCLUDE_DIR z3.h REQUIRED)
find_library(KERNELC_Z3_LIBRARY z3 REQUIRED)

# docs/proofs.md says what a proof rests on: a fault in the first group can make it wrong, and one
# in the second cannot.
set(trusted
  Core/Attempt.cpp Core/Checks.cpp Core/Conflicts.cpp Core/Divergence.cpp Core/Inquiry.cpp
  Core/Policy.cpp Core/Prover.cpp Core/Publishes.cpp Core/Races.cpp Core/Strides.cpp Facts/Draws.cpp
  Facts/FactStore.cpp Facts/Sequences.cpp Facts/Tickets.cpp Facts/Winners.cpp Logic/BitProblem.cpp
  Logic/Conditions.cpp Logic/Digits.cpp Logic/Division.cpp Logic/Evaluate.cpp Logic/Lemmas.cpp
  Logic/LinearProblem.cpp Logic/Ranges.cpp Logic/Solver.cpp Logic/Term.cpp Order/Barriers.cpp
  Order/Fences.cpp Order/Flags.cpp Order/LastBlock.cpp Order/Lingering.cpp Order/Locks.cpp
  Order/Order.cpp Order/Rings.cpp Trace/Atomics.cpp Trace/Collectives.cpp Trace/Enumerate.cpp
  Trace/Induction.cpp Trace/IntegerModel.cpp Trace/Lanes.cpp Trace/Launch.cpp Trace/Loops.cpp
  Trace/Memory.cpp Trace/Scrambles.cpp Trace/Sums.cpp Trace/Trace.cpp Trace/Tracer.cpp
  Trace/Values.cpp)
set(untrusted
  Report/Assumptions.cpp Report/Checks.cpp Report/Divergence.cpp Report/Kernel.cpp Report/Print.cpp
  Report/Races.cpp Report/Threads.cpp
  Search/ClosedForms.cpp Search/Excuses.cpp Search/Extremes.cpp Search/Integers.cpp
  Search/LoopProbe.cpp Search/Placement.cpp Search/Products.cpp Search/Refinement.cpp
  Search/Splits.cpp
  Witness/HandOver.cpp Witness/LostValues.cpp Witness/Replay.cpp Witness/Trials.cpp
  Witness/Witness.cpp)

kernelc_library(KernelcProver ${trusted} ${untrusted}
  MLIR LINK KernelcAnalysis ${KERNELC_Z3_LIBRARY})
target_include_directories(KernelcProver PRIVATE .)
target_include_directories(KernelcProver SYSTEM PRIVATE ${KERNELC_Z3_INCLUDE_DIR})
