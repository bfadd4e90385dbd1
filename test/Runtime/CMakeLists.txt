# These tests stand in for the compiler with hand-made descriptors, and so need only the runtime.
kernelc_unittest(RuntimeTests
  AutotuneTest.cpp
  BenchTest.cpp
  BorrowTest.cpp
  CpuDeviceTest.cpp
  HopperModelTest.cpp
  Kernels.cpp
  LaunchTest.cpp
  LazyTest.cpp
  LayoutTest.cpp
  StreamTest.cpp
  StressTest.cpp
  TensorTest.cpp
  GPU LINK KernelcRuntime)
target_include_directories(RuntimeTests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
