kernelc_library(KernelcConversion
  SimtToCPU/Hopper.cpp SimtToCPU/Library.cpp SimtToCPU/Matrix.cpp SimtToCPU/Sanitize.cpp
  SimtToCPU/SimtToCPU.cpp SimtToLLVM/KernelLowering.cpp SimtToLLVM/Lines.cpp SimtToLLVM/Memory.cpp
  SimtToLLVM/Upstream.cpp SimtToNVVM/Collectives.cpp SimtToNVVM/Failures.cpp SimtToNVVM/Hopper.cpp
  SimtToNVVM/Library.cpp SimtToNVVM/Matrix.cpp SimtToNVVM/Registers.cpp SimtToNVVM/SimtToNVVM.cpp
  TileToSimt/Assignment.cpp TileToSimt/Combine.cpp TileToSimt/ControlFlow.cpp TileToSimt/Demand.cpp
  TileToSimt/Global.cpp TileToSimt/Product.cpp TileToSimt/Rolled.cpp TileToSimt/Scalars.cpp
  TileToSimt/Shared.cpp TileToSimt/TensorStore.cpp TileToSimt/Warpgroup.cpp
  MLIR LINK KernelcAnalysis KernelcSimt KernelcSimtTransforms KernelcTileTransforms)
