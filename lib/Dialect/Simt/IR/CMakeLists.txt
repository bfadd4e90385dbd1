kernelc_library(KernelcSimt
  Attributes.cpp CollectiveOps.cpp HopperOps.cpp KernelOps.cpp LibraryOps.cpp Locations.cpp
  MatrixOps.cpp MemoryOps.cpp SharingOps.cpp SimtDialect.cpp Target.cpp
  MLIR LINK KernelcSupport)
