kernelc_library(KernelcTarget Assembler.cpp DebugVariables.cpp Descriptors.cpp Ordering.cpp PTX.cpp Unrolling.cpp Widening.cpp
  MLIR LINK KernelcSupport)
