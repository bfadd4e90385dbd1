kernelc_library(KernelcConversion
  SimtToCPU/SimtToCPU.cpp
  SimtToLLVM/KernelLowering.cpp SimtToLLVM/Memory.cpp SimtToLLVM/Upstream.cpp
  SimtToNVVM/SimtToNVVM.cpp
  MLIR LINK KernelcAnalysis KernelcSimt)
