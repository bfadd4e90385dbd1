kernelc_library(KernelcTarget Assembler.cpp DebugVariables.cpp Descriptors.cpp Ordering.cpp PTX.cpp Unrolling.cpp Widening.cpp
  LaunchNotes.cpp
  MLIR LINK KernelcSupport)
