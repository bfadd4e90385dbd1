kernelc_library(KernelcTarget Assembler.cpp DebugVariables.cpp Descriptors.cpp PTX.cpp
  MLIR LINK KernelcSupport)
