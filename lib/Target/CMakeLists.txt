kernelc_library(KernelcTarget
  Assembler.cpp DebugVariables.cpp Descriptors.cpp EndlessLoops.cpp LaunchNotes.cpp Ordering.cpp
  PTX.cpp Unrolling.cpp Widening.cpp
  MLIR LINK KernelcSupport)
