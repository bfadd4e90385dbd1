kernelc_library(KernelcTile Indexing.cpp Layout.cpp TileDialect.cpp TileOps.cpp MLIR LINK KernelcSimt)
