# What users' programs link. It depends on neither LLVM nor the CUDA Toolkit.
add_library(KernelcRuntime STATIC
  Arguments.cpp
  Backend.cpp
  Bench.cpp
  Builtins.cpp
  CopyPlan.cpp
  Device.cpp
  Error.cpp
  Graph.cpp
  Launch.cpp
  Lend.cpp
  Operands.cpp
  Overlap.cpp
  Pinned.cpp
  Program.cpp
  Shapes.cpp
  Storage.cpp
  Stream.cpp
  Text.cpp
  Thread.cpp
  Transfer.cpp
  View.cpp
  Cpu/Block.cpp
  Cpu/CpuBackend.cpp
  Cpu/Fiber.cpp
  Cpu/Grid.cpp
  Cpu/Matrix.cpp
  Cpu/Order.cpp
  Cpu/Sanitizer.cpp
  Cpu/TensorCopies.cpp
  Cpu/Warpgroup.cpp
  Gpu/Driver.cpp
  Gpu/Gpu.cpp
  Gpu/GpuQueue.cpp
  Gpu/Images.cpp
  Gpu/Modules.cpp
  Gpu/TensorMaps.cpp)
target_include_directories(KernelcRuntime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(KernelcRuntime PUBLIC cxx_std_20)
