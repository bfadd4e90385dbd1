kernelc_library(KernelcTile Hopper.cpp Indexing.cpp Layout.cpp TileDialect.cpp TileOps.cpp MLIR LINK KernelcSimt)
