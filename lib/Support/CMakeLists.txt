kernelc_library(KernelcSupport Architecture.cpp Toolkit.cpp)
