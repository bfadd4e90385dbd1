kernelc_library(KernelcConversion
  SimtToCPU/Hopper.cpp SimtToCPU/Library.cpp SimtToCPU/Matrix.cpp SimtToCPU/Sanitize.cpp
  SimtToCPU/SimtToCPU.cpp SimtToCPU/Vectors.cpp
  SimtToLLVM/KernelLowering.cpp SimtToLLVM/Lines.cpp SimtToLLVM/Memory.cpp
  SimtToLLVM/Upstream.cpp SimtToLLVM/Workspace.cpp
  SimtToNVVM/Collectives.cpp SimtToNVVM/Failures.cpp SimtToNVVM/Hopper.cpp
  SimtToNVVM/Library.cpp SimtToNVVM/Matrix.cpp SimtToNVVM/Registers.cpp SimtToNVVM/SimtToNVVM.cpp
  SimtToNVVM/Vectors.cpp
  TileToSimt/Channels.cpp TileToSimt/Combine.cpp TileToSimt/ControlFlow.cpp TileToSimt/Edges.cpp
  TileToSimt/Elementwise.cpp TileToSimt/Fetch.cpp TileToSimt/Indexed.cpp TileToSimt/Joins.cpp
  TileToSimt/Loads.cpp TileToSimt/Places.cpp TileToSimt/Product.cpp TileToSimt/Rolled.cpp
  TileToSimt/Scalars.cpp TileToSimt/Shared.cpp TileToSimt/Stores.cpp TileToSimt/Tails.cpp
  TileToSimt/TensorStore.cpp TileToSimt/Warpgroup.cpp TileToSimt/Window.cpp
  MLIR LINK KernelcAnalysis KernelcSimt KernelcSimtTransforms KernelcTileTransforms)
