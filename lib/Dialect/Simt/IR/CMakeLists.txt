kernelc_library(KernelcSimt KernelOps.cpp Locations.cpp MatrixOps.cpp MemoryOps.cpp SimtDialect.cpp Sites.cpp MLIR)
