add_subdirectory(kernelc)
add_subdirectory(kernelc-opt)
add_subdirectory(plugin)
add_subdirectory(python)
