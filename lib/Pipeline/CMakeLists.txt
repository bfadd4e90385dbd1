kernelc_library(KernelcPipeline Backend.cpp Compile.cpp Passes.cpp Usage.cpp
  MLIR LINK KernelcConversion KernelcImport KernelcSimtTransforms KernelcTarget)
kernelc_library(KernelcCudaPipeline Cuda.cpp MLIR LINK KernelcCudaImport KernelcPipeline)
