kernelc_library(KernelcConversion
  SimtToCPU/SimtToCPU.cpp
  SimtToLLVM/KernelLowering.cpp SimtToLLVM/Memory.cpp SimtToLLVM/Upstream.cpp
  SimtToNVVM/SimtToNVVM.cpp SimtToLLVM/Lines.cpp SimtToNVVM/Registers.cpp
  SimtToCPU/Library.cpp SimtToCPU/Sanitize.cpp SimtToNVVM/Library.cpp
  SimtToCPU/Matrix.cpp SimtToNVVM/Matrix.cpp
  TileToSimt/Assignment.cpp TileToSimt/Combine.cpp TileToSimt/ControlFlow.cpp TileToSimt/Demand.cpp
  TileToSimt/Global.cpp TileToSimt/Product.cpp TileToSimt/Scalars.cpp TileToSimt/Shared.cpp
  TileToSimt/Rolled.cpp TileToSimt/TensorStore.cpp TileToSimt/Warpgroup.cpp SimtToCPU/Hopper.cpp SimtToNVVM/Collectives.cpp SimtToNVVM/Failures.cpp SimtToNVVM/Hopper.cpp
  MLIR LINK KernelcAnalysis KernelcSimt KernelcSimtTransforms KernelcTileTransforms)
