# These tests stand in for the compiler with hand-made descriptors, and so need only the runtime.
kernelc_unittest(RuntimeTests
  AutotuneTest.cpp
  BenchTest.cpp
  BorrowTest.cpp
  CpuDeviceTest.cpp
  ForkTest.cpp
  GpuTest.cpp
  HopperModelTest.cpp
  Kernels.cpp
  LaunchChainTest.cpp
  LaunchTest.cpp
  LazyTest.cpp
  LayoutTest.cpp
  OwnersCaptureTest.cpp
  StreamTest.cpp
  StressTest.cpp
  TensorTest.cpp
  GPU LINK KernelcRuntime)
target_include_directories(RuntimeTests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)

# stand-in.test runs them on this libcuda.so.1 too.
add_library(StandInDriver SHARED EXCLUDE_FROM_ALL
  Inputs/StandIn/Devices.cpp
  Inputs/StandIn/Kernels.cpp
  Inputs/StandIn/Model.cpp
  Inputs/StandIn/Streams.cpp)
target_include_directories(StandInDriver PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(StandInDriver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand-in)
add_dependencies(check-depends StandInDriver)
