kernelc_library(KernelcSimt KernelOps.cpp Locations.cpp MemoryOps.cpp SimtDialect.cpp Sites.cpp MLIR)
