kernelc_library(KernelcTile
  Indexing.cpp Layout.cpp Products.cpp Queries.cpp ScheduleOps.cpp TileDialect.cpp TileOps.cpp
  Transfers.cpp
  MLIR LINK KernelcSimt)
