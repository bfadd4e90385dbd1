add_executable(kernelc-opt kernelc-opt.cpp)
target_link_libraries(kernelc-opt PRIVATE KernelcPipeline)
