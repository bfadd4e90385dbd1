# What users' programs link. It depends on neither LLVM nor the CUDA Toolkit.
add_library(KernelcRuntime STATIC
  Approximate.cpp Arguments.cpp Forms.cpp
  Autotune.cpp
  Backend.cpp
  Bench.cpp
  Builtins.cpp
  CopyPlan.cpp
  Checked.cpp
  Device.cpp
  Error.cpp
  Fork.cpp
  Graph.cpp
  Launch.cpp
  Lend.cpp
  Operands.cpp
  Overlap.cpp
  Pinned.cpp
  Precompute.cpp
  Program.cpp
  Release.cpp
  Shapes.cpp
  Storage.cpp
  Stream.cpp
  Text.cpp
  Thread.cpp
  Transfer.cpp
  View.cpp
  Workspace.cpp
  Cache/Cache.cpp
  Cache/Compiler.cpp
  Cache/Deferred.cpp
  Cache/Dependencies.cpp
  Cache/Digest.cpp
  Cache/Files.cpp
  Cache/Libraries.cpp
  Cache/Specialize.cpp
  Cpu/Block.cpp
  Cpu/Copies.cpp
  Cpu/CpuBackend.cpp
  Cpu/Fiber.cpp
  Cpu/Grid.cpp
  Cpu/Matrix.cpp
  Cpu/Order.cpp
  Cpu/Sanitizer.cpp
  Cpu/TensorCopies.cpp
  Cpu/Warpgroup.cpp
  Gpu/BorrowedQueue.cpp
  Gpu/LaunchChain.cpp
  Gpu/Driver.cpp
  Gpu/Foreign.cpp
  Gpu/Gpu.cpp
  Gpu/GpuQueue.cpp
  Gpu/Images.cpp
  Gpu/Modules.cpp
  Gpu/OwnersGraphs.cpp
  Gpu/TensorMaps.cpp)
target_include_directories(KernelcRuntime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(KernelcRuntime PUBLIC cxx_std_20)

# Every function that abi.h offers generated code, for kernels that are loaded while a program runs.
set(abi ${PROJECT_SOURCE_DIR}/include/kc/abi.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${abi})
file(READ ${abi} declarations)
string(REGEX MATCHALL "kc_[a-z0-9_]+\\(" functions "${declarations}")
list(TRANSFORM functions REPLACE "(.*)\\(" "KC_RUNTIME_FUNCTION(\\1)\n")
list(JOIN functions "" functions)
file(CONFIGURE OUTPUT RuntimeFunctions.def CONTENT "${functions}")
set_source_files_properties(Cache/Libraries.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
math(EXPR release
  "${PROJECT_VERSION_MAJOR} * 1000000 + ${PROJECT_VERSION_MINOR} * 1000 + ${PROJECT_VERSION_PATCH}")
set_property(SOURCE Release.cpp PROPERTY
  COMPILE_DEFINITIONS KERNELC_VERSION="${PROJECT_VERSION}" KERNELC_RELEASE=${release})
