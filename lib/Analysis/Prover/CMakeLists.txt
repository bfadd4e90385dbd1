find_path(KERNELC_Z3_INCLUDE_DIR z3.h REQUIRED)
find_library(KERNELC_Z3_LIBRARY z3 REQUIRED)

kernelc_library(KernelcProver
  Bounds.cpp Conditions.cpp Digits.cpp Divergence.cpp Division.cpp Enumerate.cpp Evaluate.cpp
  Evolution.cpp Explain.cpp Extremes.cpp Inquiry.cpp Lanes.cpp LastBlock.cpp Launch.cpp Lemmas.cpp
  Loops.cpp Memory.cpp Overflow.cpp Prover.cpp Races.cpp Ranges.cpp Solver.cpp Term.cpp
  Tickets.cpp Tracer.cpp Trials.cpp Values.cpp
  MLIR LINK KernelcAnalysis ${KERNELC_Z3_LIBRARY})
target_include_directories(KernelcProver SYSTEM PRIVATE ${KERNELC_Z3_INCLUDE_DIR})
