# Unoptimised, as Import expects of all its input.
add_custom_command(OUTPUT DeviceLibrary.inc
  COMMAND ${KERNELC_CLANG} -std=c++20 -O1 -Xclang -disable-llvm-passes -fno-builtin -fno-math-errno
          -fno-exceptions -fno-stack-protector -emit-llvm -c
          ${CMAKE_CURRENT_SOURCE_DIR}/DeviceLibrary/Library.cpp -o DeviceLibrary.bc
  COMMAND ${CMAKE_COMMAND} -DINPUT=DeviceLibrary.bc -DOUTPUT=DeviceLibrary.inc
          -P ${PROJECT_SOURCE_DIR}/tools/cmake/BytesToList.cmake
  DEPENDS DeviceLibrary/Library.cpp DeviceLibrary/Complex.h DeviceLibrary/Strings.h VERBATIM)

kernelc_library(KernelcImport
  Adopt.cpp Bridge.cpp Copies.cpp DeviceFunctions.cpp DeviceLibrary.cpp DeviceLibrary.inc Entry.cpp
  Finish.cpp Handles.cpp Import.cpp Importer.cpp Inline.cpp Markers.cpp Math.cpp Objects.cpp
  Places.cpp Pointers.cpp Prepare.cpp Progress.cpp Qualifiers.cpp Raise.cpp RaiseArithmetic.cpp
  RaiseCollectives.cpp RaiseLibrary.cpp RaiseTransfers.cpp Requirements.cpp Simplify.cpp
  StandardLibrary.cpp Texts.cpp Tiles.cpp Traps.cpp Unroll.cpp Unsupported.cpp Vectors.cpp
  Veils.cpp Views.cpp
  MLIR LINK KernelcSimt KernelcTile)
kernelc_library(KernelcCudaImport
  Cuda/Aliases.cpp Cuda/Arrays.cpp Cuda/Assumption.cpp Cuda/BitFields.cpp Cuda/BlockMbarriers.cpp
  Cuda/Calls.cpp Cuda/Cases.cpp Cuda/Copies.cpp Cuda/Entry.cpp Cuda/Facts.cpp Cuda/FreeValues.cpp
  Cuda/Groups.cpp Cuda/Host.cpp Cuda/HostLoops.cpp Cuda/HostMemory.cpp Cuda/HostRecords.cpp
  Cuda/HostVariables.cpp Cuda/HostVectors.cpp Cuda/Import.cpp Cuda/InlinePTX.cpp Cuda/Launches.cpp
  Cuda/Machine.cpp Cuda/MbarrierLifetimes.cpp Cuda/Mbarriers.cpp Cuda/Memory.cpp Cuda/Offsets.cpp
  Cuda/Polling.cpp Cuda/Program.cpp Cuda/Reciprocals.cpp Cuda/Regions.cpp Cuda/RingMbarriers.cpp
  Cuda/RingShapes.cpp Cuda/Sampler.cpp Cuda/Slicer.cpp Cuda/Translator.cpp Cuda/Uninitialised.cpp
  MLIR LINK KernelcImport)
target_include_directories(KernelcImport SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
