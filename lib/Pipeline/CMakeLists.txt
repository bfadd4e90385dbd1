kernelc_library(KernelcPipeline Compile.cpp Passes.cpp
  MLIR LINK KernelcConversion KernelcImport KernelcSimtTransforms KernelcTarget)
