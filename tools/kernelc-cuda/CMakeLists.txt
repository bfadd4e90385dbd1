# `kernelc check` runs it. It is a program of its own so that only CUDA files load LLVM and MLIR.
add_executable(kernelc-cuda Main.cpp)
target_link_libraries(kernelc-cuda PRIVATE KernelcCudaCommand)
set_target_properties(kernelc-cuda PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/lib/kernelc-cuda-include
     SYMBOLIC)
