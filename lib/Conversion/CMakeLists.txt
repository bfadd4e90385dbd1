kernelc_library(KernelcConversion
  SimtToCPU/SimtToCPU.cpp
  SimtToLLVM/KernelLowering.cpp SimtToLLVM/Memory.cpp SimtToLLVM/Upstream.cpp
  SimtToNVVM/SimtToNVVM.cpp
  SimtToCPU/Library.cpp SimtToCPU/Sanitize.cpp SimtToNVVM/Library.cpp
  MLIR LINK KernelcAnalysis KernelcSimt)
