kernelc_library(KernelcTileTransforms
  AddHopperForm.cpp Aliases.cpp Copies.cpp InsertBarriers.cpp Kernels.cpp LowerRings.cpp
  OverlapProducts.cpp Persist.cpp Pipeline.cpp RaiseMarkers.cpp Ring.cpp Specialize.cpp
  SplitRoles.cpp UnifyScalars.cpp
  MLIR LINK KernelcSimtTransforms KernelcTile)
