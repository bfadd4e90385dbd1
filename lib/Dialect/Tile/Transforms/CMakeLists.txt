kernelc_library(KernelcTileTransforms InsertBarriers.cpp Pipeline.cpp RaiseMarkers.cpp Specialize.cpp
  MLIR LINK KernelcSimtTransforms KernelcTile)
