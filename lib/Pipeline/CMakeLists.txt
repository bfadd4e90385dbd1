kernelc_library(KernelcPipeline
  Backend.cpp Compile.cpp Deferred.cpp DeviceFunctions.cpp Passes.cpp Steps.cpp Unit.cpp UnitFacts.cpp Usage.cpp
  MLIR LINK KernelcConversion KernelcImport KernelcSimtTransforms KernelcTarget)
kernelc_library(KernelcCudaPipeline Cuda.cpp MLIR LINK KernelcCudaImport KernelcPipeline)
