add_subdirectory(kernelc)
