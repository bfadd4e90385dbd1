kernelc_library(KernelcTarget
  Assembler.cpp CudaCalls.cpp DebugTables.cpp DebugVariables.cpp Descriptors.cpp EarlyStart.cpp
  EndlessLoops.cpp LaunchNotes.cpp Masks.cpp Ordering.cpp PTX.cpp Rotation.cpp Unrolling.cpp
  Widening.cpp
  MLIR LINK KernelcSupport)
