kernelc_library(KernelcTarget
  Assembler.cpp CudaCalls.cpp DebugTables.cpp DebugVariables.cpp Descriptors.cpp EarlyStart.cpp
  EndlessLoops.cpp GuardedLoads.cpp LaunchNotes.cpp Masks.cpp Ordering.cpp Pairs.cpp PTX.cpp
  Switches.cpp Unrolling.cpp WideLoops.cpp Widening.cpp
  MLIR LINK KernelcSupport)
