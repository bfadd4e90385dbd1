kernelc_library(KernelcSimt HopperOps.cpp KernelOps.cpp Locations.cpp MatrixOps.cpp MemoryOps.cpp SimtDialect.cpp Sites.cpp MLIR)
