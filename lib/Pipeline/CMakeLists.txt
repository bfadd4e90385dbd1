kernelc_library(KernelcPipeline Backend.cpp Compile.cpp Passes.cpp Usage.cpp
  MLIR LINK KernelcConversion KernelcImport KernelcSimtTransforms KernelcTarget)
